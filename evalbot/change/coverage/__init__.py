"""Which hunks of a change the cases reach. `docs/coverage.md` explains the rules.

Before the run, `change.py` cuts each hunk into the parts that can be seen:

- `version.py` holds a file as one side has it.
- `node_diff.py` finds the changed nodes of a Python file, and `syntax.py` where each gets its probe.
- `passages.py` finds the changed words of any text, which are looked for in the app's requests to models.
- `comments.py` and `templates.py` know the comments of other languages, and the branches of a template.
- `file_kinds.py` tells docs, tests, code and prompts apart by their names.

The run gives `sightings.py` for each side, and `status.py` weighs them. A hunk is `reached` only on evidence.
"""
