"""Is the game co-coercive, and with what constant?

`certify.py` puts a `Query` to each prover in `PROVERS`, and searches the game if none of them decides it. A prover is a
function in a file of its own, as in `affine.py`: it returns a `Certificate`, or None for a game that it cannot decide.
"""
