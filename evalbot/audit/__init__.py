"""Checks on the suite itself."""
