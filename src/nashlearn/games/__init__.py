"""Games, action sets and feedback models."""
