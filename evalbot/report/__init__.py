"""Shows a result. It may come from a fork, so every string in it is foreign and may be huge."""
