r"""Positive weights $W$, one for each block of coordinates, with which $WJ + J^T W$ has no positive eigenvalue.

`start.py` finds weights that follow the blocks' units exactly. All later work is done in their scaling, and so does
not depend on those units: `inequality.py` solves small problems, and `descent.py` improves on large ones. Nothing here
is a proof. Whoever uses the weights tests them.
"""
