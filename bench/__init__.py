"""Benchmarks against peers. Run one with `python -m bench.NAME`."""
