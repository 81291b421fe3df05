"""Measurements behind the figures in the docs. Run all with `python -m benchmarks`, or name some."""
