"""The audit's check that near misses of good outputs are rejected."""
