"""Finite automata over bytes, and searches for words that tell languages apart."""
