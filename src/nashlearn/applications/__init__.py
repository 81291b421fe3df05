"""Ready models: games from a field's own data, with results in its own terms.

Each model is a package with its `model`, and where they are large enough its `game`, its reader and its `drawing`.
"""
