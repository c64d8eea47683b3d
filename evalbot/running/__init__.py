"""One side of a comparison: its checkout, set-up, services, outputs and scores."""
