"""Stockade: a console for container and host security policy."""
