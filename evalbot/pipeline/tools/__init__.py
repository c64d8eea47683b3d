"""Plans for a suite that wraps another eval tool, whose cases only a run of that tool tells."""
