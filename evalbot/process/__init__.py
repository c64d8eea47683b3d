"""Runs other programs: users' commands and functions, and git."""
