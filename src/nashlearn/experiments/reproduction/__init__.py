"""A check of each claim of Chandak, Tamizholi and Bambos."""
