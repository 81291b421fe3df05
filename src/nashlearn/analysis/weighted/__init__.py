"""Bounds for a game that needs weights, or for a learner whose steps differ by player.

Such a learner is one with common steps in a rescaled game. `learners.py` finds the common learner, and `coverage.py`
bounds it there and brings the bound back to the user's units. `local.py` proves a ball where the whole game is not.
"""
