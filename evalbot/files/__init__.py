"""Reads users' files, with file and line in every error, and reads and writes evalbot's own."""
