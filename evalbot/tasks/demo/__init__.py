"""`evalbot demo`: a harmful change to an example app."""
