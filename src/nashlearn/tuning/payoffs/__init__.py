"""Choose the settings of a `PayoffLearner`. The pilot sees only noisy payoffs, through `queries` and `pairs`.

`estimates.estimate_game` takes steps 1 to 3, and `choice` the last.

1. **Errors** (`errors`): each payoff's noise, from repeated plays, or else its roughness, such as rounding.
2. **Units and the end** (`pilot`). Legs of gradient play alternate with measures of each player's `units`. Those come
   from `lines` through each player's own action or, with few plays to spend, from probes of all players at once.
3. **Slope and bias** (`estimates`). Where the pilot ended, Arnoldi's method gives the steepest modes, and probes of two
   widths give the bias of wide ones.
4. **The settings** (`settings`): the radius that balances noise against bias, and steps that are stable and that keep
   noise from carrying play off. If the start is on another scale than the end, the run opens with `Homing`.
"""
