"""A whole run looks for a case that fails only after others. It is spared where the case is flaky anyway."""

import random

import pytest

from evalbot.gate.comparison import Comparison
from evalbot.gate.evidence import Evidence
from evalbot.gate.flakes import Flakes, risen_by_chance
from evalbot.gate.reruns import RerunLimits
from evalbot.gate.rules import Gate
from evalbot.records import Case, Metric, Row, Run, Variant

IDS = [str(n) for n in range(64)]


def rows(cases, wrong=()):
    return [Row(case, scores={"m": float(case not in wrong)}) for case in cases]


def play(fallen, head, base=rows, *, baseline, past=(), recorded=False, **limits):
    """The verdict and the number of whole runs. A side gives the rows of one process."""
    history = [{(None, "m"): {case: float(case not in wrong) for case in IDS}} for wrong in past]
    runs = Run(rows=rows(IDS, fallen)), Run(rows=rows(IDS), blessed=baseline)
    evidence = Evidence(list(map(Case, IDS)), [Metric("m")], [Variant()], *runs, history=history, recorded=recorded)
    comparison, whole = Comparison(evidence, Gate(), limits=RerunLimits(stateful=True, **limits)), 0
    while wanted := comparison.reruns.round:
        whole += wanted.whole
        new, old = ([case for case, _ in side] for side in wanted.listed())
        comparison.reruns.add(head(new), base(old))
    return comparison.judgement().verdict, whole


def flaky(rng):
    return lambda cases: [Row(case, scores={"m": float(case != "3" or rng.random() > 0.25)}) for case in cases]


def spoilt(side):
    """Case 7 fails in a process that has answered another like it, or itself."""

    def answer(cases):
        if "6" not in cases and cases.count("7") < 2:
            return side(cases)
        return [Row("7", scores={"m": 0.0}) if row.case == "7" else row for row in side(cases)]

    return answer


@pytest.mark.parametrize("baseline", [False, True])
def test_a_flaky_case_rarely_costs_a_whole_run(baseline):
    side = flaky(random.Random(0))
    outcomes = [play(["3"], side, side, baseline=baseline) for _ in range(50)]
    assert {verdict for verdict, _ in outcomes} == {"pass"}
    assert sum(whole > 0 for _, whole in outcomes) <= 5


@pytest.mark.parametrize("baseline", [False, True])
@pytest.mark.parametrize("fallen", [["7"], ["3", "7"]], ids=["alone", "beside a flaky case"])
def test_a_case_that_fails_only_after_others_is_found_as_often_as_without_the_search(baseline, fallen, monkeypatch):
    def verdicts():
        sides = [flaky(random.Random(seed)) for seed in range(10)]
        return [play(fallen, spoilt(side), side, baseline=baseline, past=[[], ["3"], []])[0] for side in sides]

    with_search = verdicts()
    monkeypatch.setattr(Flakes, "_explains", lambda *_: False)
    monkeypatch.setattr(Flakes, "suspects", lambda _: [])
    assert with_search == verdicts() and "fail" in with_search


@pytest.mark.parametrize(
    ("past", "whole"),
    [([[], ["3"], []], 0), ([[], [], ["3"]], 1), ([[], ["3"], ["3"], []], 1), ([[], ["4"], []], 1)],
    ids=["a single dip", "a fall", "broken and mended", "another case"],
)
def test_the_history_spares_the_whole_run_only_for_a_case_that_dipped(past, whole):
    assert play(["3"], rows, baseline=True, past=past, slow_start=True) == ("pass", whole)


def test_a_crash_is_no_sign_of_a_flaky_case():
    def base(cases):
        return [Row(case, error="down") for case in cases] if cases.count("3") == 4 else rows(cases)

    assert play(["3"], rows, base, baseline=False) == ("pass", 1)


NOISY = [["10", "11"], ["12", "13"], ["14", "15"], ["16", "17"]]


@pytest.mark.parametrize(
    ("past", "recorded", "outcome"),
    [
        (NOISY, True, ("pass", 0)),
        ([*NOISY, ["7"]], True, "fail"),
        (NOISY, False, "fail"),
        (NOISY[:3], True, "fail"),
        ([[], ["10"], [], []], True, "fail"),
    ],
    ids=["once", "twice", "not recorded", "a short history", "little noise"],
)
def test_on_a_noisy_default_branch_a_case_that_fails_only_after_others_is_found_by_its_second_run(
    past, recorded, outcome
):
    found = play(["7"], spoilt(rows), baseline=True, past=past, recorded=recorded)
    assert outcome in (found, found[0])


@pytest.mark.parametrize(
    ("before", "now", "past", "lucky"),
    [
        (["3"], [], [[], ["3"], []], ["3"]),
        (["3", "4"], [], [[], ["3"], []], ["3"]),
        (["3"], [], [["3"], ["3"], [], []], []),
        ([], ["3"], [[], ["3"], []], []),
        (IDS[:8], [], [[], IDS[:8], []], []),
    ],
    ids=["flaky", "beside another", "mended", "fallen", "too many"],
)
def test_a_rise_is_put_down_to_chance_only_in_a_few_flaky_cases(before, now, past, lucky):
    history = [{(None, "m"): {case: float(case not in wrong) for case in IDS}} for wrong in past]
    runs = Run(rows=rows(IDS, now)), Run(rows=rows(IDS, before), blessed=True)
    evidence = Evidence(list(map(Case, IDS)), [Metric("m")], [Variant()], *runs, history=history)
    assert risen_by_chance(evidence) == {(case, None) for case in lucky}
