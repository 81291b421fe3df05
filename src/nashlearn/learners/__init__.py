"""Learning rules, one file each, and their steps. `learner.py` has the interface that they share."""
