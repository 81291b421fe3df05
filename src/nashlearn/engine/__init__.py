"""Runs of a learner in a game, their results, and live players. `learn.py` maps the way of a run through them."""
