"""Proposals, their reports, and the review that lets one reach nodes."""
