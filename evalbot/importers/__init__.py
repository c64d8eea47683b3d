"""Reads the result files of other eval tools. One module a format."""
