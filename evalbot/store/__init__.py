"""What outlives a run: the baseline, the history and the last result."""
