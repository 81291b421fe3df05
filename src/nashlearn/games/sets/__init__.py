"""Action sets, one file each. `action_set` has their base class, and `groups` sorts players by their sets.

`from_projection`, `outline` and `interior` work out the geometry of a set that gives only its projection.
"""
