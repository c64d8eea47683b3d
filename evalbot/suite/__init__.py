"""Turns `suite.yaml` and case files into typed objects, with file and line in every error."""
