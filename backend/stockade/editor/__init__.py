"""Answers about text that need not be saved, and the host by container matrix."""
