"""Pure rules that turn a good output into near misses."""
