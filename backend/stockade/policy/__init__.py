"""Policy languages and their analysis, as pure functions of text."""
