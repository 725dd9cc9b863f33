"""The counts on the first page."""
