"""`evalbot generate`: cases that a model writes."""
