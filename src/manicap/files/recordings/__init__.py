"""What recordings from brains need: time, sessions and pseudo-populations."""
