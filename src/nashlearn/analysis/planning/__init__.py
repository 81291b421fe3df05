"""From a game, its noise and a target to a learner and the rounds that it needs."""
