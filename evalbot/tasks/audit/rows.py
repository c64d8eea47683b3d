"""Noise and calibration as rows of an audit."""

from evalbot.errors import EvalbotError, counted
from evalbot.records import Finding
from evalbot.tasks.audit.noise.assessment import Noise
from evalbot.tasks.audit.verdict import Gap, Section
from evalbot.tasks.calibrate.calibration import Calibration

NOISE, CALIBRATION = "Noise", "Calibration"
_FALSE_ALARMS = 0.05
_AGREES, _DISAGREES = 0.8, 0.6


def not_measured(name: str, error: EvalbotError | Finding, fix: str = "Mend that, and audit again.") -> Section:
    gap = Gap("high", error.message, fix, detail=error.detail)
    return Section(name, "FAILED", "It could not be carried out.", [gap], measured=False)


def of_noise(noise: Noise | None) -> Section:
    if noise is None:
        return Section(NOISE, "NOT USED", "It calls the target, and so needs `--noise`.")
    if noise.verdict == "error":
        return not_measured(NOISE, noise.findings[0])
    cases = list(dict.fromkeys(flaky.case for flaky in noise.flaky))
    evidence = f"{'Steady' if noise.steady else counted(len(cases), 'flaky case')} in {noise.runs} runs."
    if noise.smallest_share:
        evidence += f" It detects {noise.smallest_share:.0%} of answers going wrong."
    gaps = [Gap("low", "Flaky cases hide small drops.", "Steady them, or raise `repeats`.", cases)] if cases else []
    if noise.unchanged and noise.unchanged.gate > _FALSE_ALARMS:
        message = f"The gate fails {noise.unchanged.gate:.0%} of pull requests that change nothing."
        return Section(NOISE, "FAILED", evidence, [Gap("high", message, "Set `confirm: true`."), *gaps], noise)
    if noise.out_of_bounds:
        message = f"{noise.out_of_bounds} of {noise.runs} runs broke a `min`, `max`, `must_pass` or `at_most`."
        gaps.insert(0, Gap("medium", message, "Leave the bound room for the noise, or mend the system."))
    return Section(NOISE, "PARTIAL" if gaps else "CONFIRMED", evidence, gaps, noise)


def of_calibration(calibration: Calibration | None) -> Section:
    if calibration is None:
        return Section(CALIBRATION, "NOT USED", "No case has `labels` for a scorer that ran.")
    if calibration.verdict == "error":
        return not_measured(CALIBRATION, calibration.findings[0])
    statistics = calibration.overall.statistics
    share = statistics.pass_agreement or 0.0
    evidence = f"The scores agree with {share:.0%} of {counted(statistics.n, 'label')} on passing or failing."
    if share >= _AGREES:
        return Section(CALIBRATION, "CONFIRMED", evidence, data=calibration)
    gap = Gap(
        "high" if share < _DISAGREES else "medium",
        "The scores often contradict the labels.",
        "`evalbot calibrate` shows the judge's reasons. Sharpen the rubric, or use a stronger judge.",
        list(dict.fromkeys(pair.case for pair in calibration.disagreements)),
    )
    return Section(CALIBRATION, "FAILED" if share < _DISAGREES else "PARTIAL", evidence, [gap], calibration)
