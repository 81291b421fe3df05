"""Experiment files, sweeps and the reproduction of the paper."""
