"""Carries a generation of policy to the nodes that it concerns."""
