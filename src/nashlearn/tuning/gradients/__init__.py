"""Choose a learner for gradient feedback. The pilots see the exact gradient, through `queries`.

`estimates.estimate_game` takes steps 1 to 4, and `choice` the last.

1. **Units** (`start`). Legs of a `pilot` alternate with measures of each player's `units`, from `slopes`. If the start
   is on another scale than the end, `Homing` is tried, and all the rest is reckoned from where that leads.
2. **The end** (`end`). A second pilot runs in those units. Arnoldi's method gives the `linearisation` where it stops.
3. **Noise** (`noise`): how much of it lasts there, and how it grows with the action and the gradient.
4. **Modes** (`modes`). The linearisation falls into independent modes. `path` adds some for what it cannot show, such
   as the time that play takes to come near, and finds the warm-up that a steep path needs.
5. **The learner.** If noise lasts, `search` looks through the settings of the `candidates` for the least `forecast`
   of the last residual. If none does, `constant_steps` takes those that shrink the slowest mode fastest.

To let the default choose a new learner, give it an entry in `candidates` and a function in `recursions`.
"""
