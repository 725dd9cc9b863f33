"""Named policy text with immutable revisions."""
