"""Names the lines of a change that cause a regression. `docs/report.md` explains the method."""
