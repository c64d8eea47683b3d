"""History steers the re-runs, and fresh pairs decide."""

import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pytest

from benchmarks import worlds
from tests.gate.support import chances, confirmed, evidence, with_history

USUAL = [0.5] * 16 + [0.97] * 44 + [0.03] * 20


def scaled(factor):
    return [min(1, chance * factor) for chance in USUAL]


def outcomes(head, past, times=60, base=USUAL):
    rng = random.Random(0)
    sides = chances(base, rng), chances(head, rng)
    firsts = (evidence(*sides, len(USUAL)) for _ in range(times))
    return [confirmed(*sides, 0, first=with_history(e, chances(past, rng)) if past else e)[0] for e in firsts]


def reds(results):
    return fmean(result.verdict == "fail" for result in results)


@pytest.mark.slow
def test_history_finds_a_drop_that_a_cold_start_often_misses_and_says_so():
    warm, cold = (outcomes(scaled(0.92), past) for past in (USUAL, None))
    assert reds(warm) >= 0.75 > 0.65 >= reds(cold)
    assert fmean(each.cells[0].detectable for each in warm) < 0.75 * fmean(each.cells[0].detectable for each in cold)


@pytest.mark.slow
@pytest.mark.parametrize("past", [USUAL, None], ids=["with history", "with none"])
def test_a_drop_of_the_size_that_a_pass_states_is_mostly_caught(past):
    stated = fmean(result.cells[0].detectable for result in outcomes(USUAL, past, 20))
    assert 0.7 <= reds(outcomes(scaled(1 - stated / fmean(USUAL)), past)) < 1


@pytest.mark.slow
@pytest.mark.parametrize(("past", "word"), [([1.0] * 80, "worse"), (scaled(0.6), "better")])
def test_a_wrong_history_is_reported_and_makes_no_more_red_than_chance(past, word):
    results = outcomes(USUAL, past, 40)
    assert reds(results) <= 1 / 40  # the tests' levels add up to 0.8%
    assert all(f"{word} than in the last 20 recorded runs" in result.notes[0] for result in results)


def test_a_history_that_is_too_low_hides_no_drop():
    assert reds(outcomes(scaled(0.75), scaled(0.75), 30)) >= 0.9


def test_a_case_that_was_mended_lately_can_break_again():
    past, head = ([*USUAL[:20], chance, *USUAL[21:]] for chance in (0.15, 0))
    assert reds(outcomes(head, past, 30)) >= 0.9


def test_a_steady_system_is_not_run_again_for_what_the_default_branch_changed():
    first = with_history(evidence(lambda n: float(n > 9), lambda n: float(n > 9), 40), lambda _: 1.0)
    result, rounds = confirmed(None, None, 40, first=first)
    assert (result.verdict, rounds) == ("pass", 0)
    assert "0.25 worse" in result.notes[0]
    assert not confirmed(None, None, 40, first=replace(first, history=first.history[:2]))[0].notes


@pytest.mark.slow
@pytest.mark.parametrize("history", [worlds.HISTORY, 0])
@pytest.mark.parametrize(
    ("suite", "change", "low", "high"),
    [
        ("judge-50", "none", 0, 0.04),
        ("tie-164", "none", 0, 0.04),
        ("swap-200", "none", 0, 0.07),
        ("crux-200", "trade", 0.95, 1),
        ("terminal-80", "broken", 0.9, 1),
        ("downgrade-80", "none", 0.8, 1),
    ],
)
def test_the_benchmarks_main_rows_on_real_noise(shared, suite, change, low, high, history):
    assert low <= worlds.outcome(shared.parent / "gate/worlds.py", suite, change, history, range(30)).red <= high


@pytest.mark.parametrize(
    ("suite", "change", "low", "high"),
    [("small-20", "none", 0, 0), ("small-20", "upgrade", 0.85, 1), ("downgrade-80", "reversed", 0.6, 1)],
)
def test_the_benchmarks_gains(shared, suite, change, low, high):
    assert low <= worlds.outcome(shared.parent / "gate/worlds.py", suite, change, 0, range(30)).better <= high


@pytest.mark.slow
@pytest.mark.parametrize("history", [4, 8, 20])
def test_a_harmless_change_costs_under_two_further_runs_with_any_history(history):
    noise = Path(worlds.__file__).with_name("noise.py")
    assert worlds.outcome(noise, "terminal-80", "none", history, range(200)).runs < 2 + 2
