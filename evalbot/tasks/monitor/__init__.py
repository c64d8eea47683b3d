"""The search for a drop that only many runs of the default branch show, and for the merge that caused it."""
