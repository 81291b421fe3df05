"""The kinds of [game] table. Each has a module of its name here, whose `Kind` is a `GameSection`."""

KINDS = ("python", "quadratic", "cournot", "network", "charging", "power-control", "routing", "regression")
