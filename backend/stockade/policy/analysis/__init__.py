"""Questions about resolved profiles, answered with automata."""
