"""`evalbot audit`: checks on a suite itself."""
