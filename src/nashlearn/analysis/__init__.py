"""What can be known about a game without simulating it."""
