"""What answers calls: a checkout's target, another eval tool, or a stored run."""
