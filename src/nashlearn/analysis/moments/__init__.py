"""The exact mean and covariance of a linear learner's state in a quadratic game.

`recursion.py` is one round, for a form of the covariance from `covariance.py`, in coordinates from `frames.py`.
`exact.py` follows a run, and tells how far rounding has moved it. `requirements.py` says when all this applies.
"""
