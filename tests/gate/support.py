from dataclasses import replace

from evalbot.gate.verdict import Comparison


def judge(evidence, gate):
    """With no re-runs, and so by plain thresholds."""
    return Comparison(evidence, replace(gate, confirm=False)).judgement()
