"""Vehicle charging."""
