"""Learning rules, one file each, and their steps."""
