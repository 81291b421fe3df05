"""Limits that bind all players together."""

from typing import Any

import numpy as np

from nashlearn.core.checks import floats, vector
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree
from nashlearn.games.matrices import as_matrix, is_sparse


class SharedLimits(Pytree):
    """A x <= b, one row for each limit. A is dense or scipy.sparse, and is kept as a `Matrix`."""

    A: Any
    b: Any

    def __post_init__(self) -> None:
        given = self.A if is_sparse(self.A) else np.atleast_2d(floats(self.A, "SharedLimits A"))
        matrix = as_matrix(given, "SharedLimits A")
        self.assign(A=matrix, b=vector(self.b, "SharedLimits b", matrix.shape[0]))

    def check(self, dimension: int) -> None:
        if self.A.shape[1] != dimension:
            raise InputError(
                f"SharedLimits A has {self.A.shape[1]} columns, but the joint action has {dimension} coordinates. "
                "Give one column for each coordinate."
            )
