"""What a pull request's check does not need. Each task stands on the core, and the core imports none."""
