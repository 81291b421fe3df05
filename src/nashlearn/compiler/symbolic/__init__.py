"""A traced function as exact formulas in single numbers, which can be differentiated and reasoned about.

`scalarise` writes a function as a `graph` of formulas, by the `rules` for JAX's operations, with `conditions`
and `shifts`. `derivatives` then differentiates what the function really computes, so no custom rule or `stop_gradient`
can mislead it, and `jumps` finds where it may be discontinuous.
"""
