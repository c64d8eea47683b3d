"""Divides the planned run among machines, and merges what they answered into one verdict."""
