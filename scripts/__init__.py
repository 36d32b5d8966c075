"""Benchmarks and experiments, for maintainers."""
