"""Action sets, one file each, and what their base class works out from a projection alone."""
