"""Enrolled machines, their containers, and what they report."""
