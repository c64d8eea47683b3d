"""What a change consists of: its commits, its hunks, the suites that it moves, and the paths that it touches."""
