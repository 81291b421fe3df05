"""The prediction for a game that is nonlinear or has limits, from its linearisation along the path without noise.

`path.py` follows that path, and the covariance about it. `knocks.py` finds how far noise knocks play off limits that
bind. `cloud.py` puts points with those moments into the real game, which shows what linearising misses. `forecast.py`
joins them, and refuses a figure that cannot be trusted. `projection.py` differentiates the sets that users write.
"""
