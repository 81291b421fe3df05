"""Games on a graph."""
