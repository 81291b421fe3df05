"""What can be known about a game without simulating it.

`certification/` finds the co-coercivity constant, `bounds/` turns constants into guarantees, and `coverage.py` joins
the two for one game, with the closer limits of `strong/` where it is strongly monotone.
`predict.py` gives exact means from `moments/`. `planning/` uses all of these to meet a target.
"""
