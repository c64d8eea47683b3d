"""The kinds of model that can be called. Each module that needs a slow library is imported on its first call."""
