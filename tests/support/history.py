"""The branch `evalbot-data`, and what the gate is given of it."""

import json

from evalbot.pipeline import evidence

BRANCH = "evalbot-data"
FILE = "evals+qa@evalbot.json"


def stored(project, file=FILE):
    return json.loads(project.git("show", f"{BRANCH}:{file}"))


def given_to_the_gate(monkeypatch):
    """A list that gains the history of each `Evidence` that this process makes."""
    histories, make = [], evidence.Evidence

    def spy(*args, **fields):
        histories.append(list((made := make(*args, **fields)).history))
        return made

    monkeypatch.setattr(evidence, "Evidence", spy)
    return histories


def failing(history, variant=None):
    """For each run, the cases that failed."""
    return [[case for case, score in sheet[variant, "equals"].items() if not score] for sheet in history]
