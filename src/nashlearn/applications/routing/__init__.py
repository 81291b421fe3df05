"""Route choice."""
