"""Ready models, each a thin layer over the core."""
