"""Which hunks of a change the cases reach. `docs/coverage.md` explains the rules.

Before the run, `change.py` cuts each hunk into the parts that can be seen:

- `syntax.py` finds the changed nodes of a Python file, each of which gets a probe.
- `passages.py` finds the changed words of any text, which are looked for in the app's requests to models.
- `file_kinds.py` tells docs, tests, code and prompts apart by their names.

The run gives `sightings.py` for each side, and `status.py` weighs them. A hunk is `reached` only on evidence.
"""
