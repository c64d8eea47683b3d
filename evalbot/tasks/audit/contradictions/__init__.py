"""Whether the cases of a suite agree with each other."""
