"""Calls to models: providers, retries, the cache and the budget."""
