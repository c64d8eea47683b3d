"""Runs the code of any revision of a project, and scores its answers. Start with `experiment.py`."""
