"""The flow from end to end: what the command line, the action and the Python API call."""
