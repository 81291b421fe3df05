"""Judge a run: which replicas failed, how far each player is from an equilibrium, and whether it is getting there."""
