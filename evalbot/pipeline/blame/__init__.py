"""Names the lines of a change that cause a regression. `docs/blame.md` explains the method."""
