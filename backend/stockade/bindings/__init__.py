"""Which revision applies where, at each generation of the approved policy."""
