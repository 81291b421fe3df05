"""What outcomes, tuning and analysis all ask: where the equilibria are, and what a player gains by deviating."""
