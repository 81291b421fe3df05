"""Experiment files, comparisons, sweeps and the reproduction of the paper."""
