"""Proved bounds on the squared residual after a number of rounds. The theory page has the theorems and their numbers.

`arguments.py` turns a call into `Assumptions`, `sequences.py` computes the sums that the theorems share, and the table
in `theorems.py` says which formula covers which learner.
"""

from nashlearn.analysis.bounds.facts import Facts
from nashlearn.analysis.bounds.guarantees import Curve, bound, bound_curve, bounds
from nashlearn.analysis.bounds.method import Method

__all__ = ["Curve", "Facts", "Method", "bound", "bound_curve", "bounds"]
