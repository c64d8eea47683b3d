"""`evalbot sweep`: a suite at each point of a grid of settings."""
