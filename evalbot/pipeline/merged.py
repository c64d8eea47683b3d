"""Asks what was accepted since a suite's baseline, where that could matter."""

import os
from pathlib import Path

from evalbot.gate.acceptance import Waivers
from evalbot.gate.columns import columns
from evalbot.pipeline.plan import Plan
from evalbot.records import Run
from evalbot.running.yardstick import Yardstick


def accepted_since(plan: Plan, yardstick: Yardstick, baseline: Run | None, merged: Run) -> Waivers:
    """`merged` is today's run of the default branch. Looking up takes requests, so it is only done after a fall."""
    if not (plan.accepted_since and baseline and baseline.commit):
        return {}
    table = columns(plan.head.variants, yardstick.metrics, merged, baseline, None)
    if not any(column.drop(case) > 0 for column in table for case in column.head.values):
        return {}
    path = Path(os.path.relpath(plan.suite.baseline_path, plan.suite.root))
    return plan.accepted_since(baseline.commit, path.as_posix())
