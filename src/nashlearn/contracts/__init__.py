"""Checks that a learner, action set, noise model or ready model keeps the promises of its base class."""
