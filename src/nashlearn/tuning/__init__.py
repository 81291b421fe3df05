"""Choose the learner, and the settings, that the user left out.

`choice.choose` is the way in. It queries the game for a small share of the run's length (`budget`), and takes the same
steps for both kinds of feedback. Each subpackage's docstring follows them in detail.

| Step | From `gradients` | From `payoffs` |
|---|---|---|
| Query the game, and count the cost | `queries` | `queries` |
| Measure each player's units at a point | `units`, from `slopes` | `units`, from `lines` |
| Run a pilot towards an equilibrium | `start` and `end`, with `pilot` | `pilot` |
| Estimate the game where the pilot ended | `estimates` | `estimates` |
| Turn the estimates into a learner | `choice` | `choice`, with `settings` |

Both use `units` (what makes players comparable), `blocks` (coordinates that must share a step) and `feasible` (the
action sets in NumPy). `at_start` stands apart: it guesses the scales without a pilot, for `plan`.

Words used throughout:

- The *pilot* is a short run before the real one. The real run starts again from x0, not where the pilot ended.
- The *path* leads from the start to the equilibrium, and the *end* is as far along it as the pilot came.
- A *block* is a player, or one coordinate of a box. Its *size* is how far it has to go.
- A *slope* is a change in the gradient over the move that caused it. The *steepness* is the largest one, a local
  Lipschitz constant. A block's *stiffness* is the inverse of its step.

Everything here is an estimate, and no bound follows from it. When one player's action or utility is rescaled, each rule
must follow exactly, so a threshold compares like with like.

A constant's comment gives its origin. *By trial* means that it follows from no formula: it was chosen by trial on the
games of the tests, chiefly `tests/family.py`. Run `python -m benchmarks defaults payoff` when you change one.
"""
