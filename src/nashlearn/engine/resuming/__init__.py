"""Go on from saved work, and only from that of the same run.

A `checkpoint` holds a run's progress together with its `identity`. Where identities cannot be compared, a `spot_check`
plays a little of the run again. A run that another version began keeps its `inherited` learner.
"""
