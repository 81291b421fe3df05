"""The exact mean and covariance of a linear learner's state in a quadratic game."""
