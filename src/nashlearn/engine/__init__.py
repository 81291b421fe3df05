"""The simulation loop and its results."""
