"""Benchmarks beside peers, in one run: `make bench`. They need Linux."""
