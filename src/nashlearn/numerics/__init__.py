"""Numerical methods that know nothing of games: linear algebra, rounding, a line search and random numbers."""
