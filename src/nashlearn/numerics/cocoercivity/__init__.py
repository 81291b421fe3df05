r"""The co-coercivity constant of a matrix $J$: the largest $\lambda$ with $-\langle Ju, u \rangle \ge \lambda |Ju|^2$.

Throughout, $H = -(J + J^T) / 2$, and the *curvature* along $u$ is $\langle Hu, u \rangle$. A constant $\lambda$ holds
if and only if $H - \lambda J^T J$ has no negative eigenvalue. So some constant holds if no curvature is negative, and
$J$ vanishes along every *flat* direction, which is one without curvature.

The test is the same in any *units* $W$, with $W^T H W$ for $H$. In good ones a small player is not lost in the rounding
of a large one.
"""
