"""Limits on SGD in one strongly monotone game: Theorems 11 to 13 of the theory page, which has the proofs.

`inputs.py` holds the numbers that they take, and `measure.py` finds those for a game. `contraction.py`, `bracket.py`
and `leaving.py` are one theorem each, and `limits.py` joins them. `inward.py` proves better constants for them.
"""
