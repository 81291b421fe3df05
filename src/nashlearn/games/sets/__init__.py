"""Action sets, one file each. A set owns its geometry."""
