"""Scripts that run in other interpreters, and so import nothing of evalbot's."""
