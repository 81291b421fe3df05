"""How large a matrix may be and still be handled whole: one limit on its rows for each kind of work."""

# Forming a Jacobian takes one derivative pass for each column, and is repeated at every point.
DENSE_JACOBIAN_LIMIT = 300
# A larger matrix that is or may be sparse is kept so, since its dense form would be mostly zeros.
DENSIFY_LIMIT = 1000
# Gaussian elimination, which is repeated at every Newton step. Beyond this, Krylov methods are quicker.
DENSE_SOLVE_LIMIT = 2000
# One eigenvalue or singular value decomposition takes a few seconds at this size.
DECOMPOSITION_LIMIT = 2500
