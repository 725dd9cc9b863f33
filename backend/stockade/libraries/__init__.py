"""Versioned sets of include files."""
