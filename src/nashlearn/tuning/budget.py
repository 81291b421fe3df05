"""What choosing a learner may cost, whatever the feedback."""

ROUNDS_PER_QUERY = 5  # the manual promises that choosing takes at most a fifth of the feedback of one replica
HOMING_UPDATES = 300  # of `Homing`: enough to go down six orders of magnitude, and for the others to come back up
