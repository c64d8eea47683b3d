"""Turns two runs and a suite's rules into cells, findings and a verdict. Pure: it reads and runs nothing."""
