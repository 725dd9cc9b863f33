"""Benchmarks, each beside its baseline. `make bench` runs them."""
