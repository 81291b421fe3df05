"""Choose the learner and the settings that the user left out."""
