"""Linear algebra that knows nothing of games."""
