"""Replays a week of Purvia's escalation runs (github.com/hcho22/Purvia) as a suite of recorded outputs."""

import json

DATES = ("2026-07-31", "2026-08-03", "2026-08-09", "2026-08-16")
_POPULATIONS = {"e7_p1a": "no_context", "e7_p2": "answerable_faithful", "e7_p3": "should_escalate"}


def published(shared, date):
    return json.loads((shared / "purvia" / "escalation_weekly" / f"{date}.json").read_text())


def week(shared, date):
    """The files of a project with one suite, `escalation`, that needs no key."""
    run = published(shared, date)
    cases = [
        {"id": row["question_id"], "category": category, "output": _output(row, run[key]["match_threshold"])}
        for key, category in _POPULATIONS.items()
        for row in run[key]["decisions"]
    ]
    return {"evals/escalation/suite.yaml": "scorers: [escalation]\n", "evals/escalation/cases.jsonl": cases}


def _output(row, threshold):
    """A row keeps its best cosine and how many cleared the threshold, so the others are put on the threshold."""
    cosines = [] if row["top1_cosine"] is None else [row["top1_cosine"], *[threshold] * (row["n_cleared"] - 1)]
    return {
        "retrieved": [{"id": f"chunk:{rank}", "score": cosine} for rank, cosine in enumerate(cosines)],
        "draft": row.get("draft"),
        "faithfulness": row.get("faithfulness_score"),
        "answered": row.get("answered"),
    }
