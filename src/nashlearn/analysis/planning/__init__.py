"""From a game, its noise and a target to a learner and the rounds that it needs.

`planner.py` tries each basis in turn. On each, `search.py` tunes the learners of `candidates.py` for longer and longer
runs, which an evaluator from `evaluators.py` scores. `given.py` narrows them to a method that the user named.
"""
