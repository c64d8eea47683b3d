"""The smallest drop that a run states rests on evidence of the suite's noise, and is one that the gate catches."""

from dataclasses import replace
from statistics import median

import pytest

from benchmarks.sensitivity import World, audited, power, stated
from evalbot.gate.rules import Gate, Rule
from tests.gate import support
from tests.gate.support import confirmed, with_history


def passes(_):
    return 1.0


def evidence(score, count):
    """Both sides give the same scores."""
    return support.evidence(score, score, count)


def figure(first, gate=None):
    return confirmed(passes, passes, 0, gate, first=first)[0].cells[0].detectable


def sharing(first, count):
    return replace(first, shared={(str(number), None) for number in range(count)})


@pytest.mark.parametrize(
    ("score", "count", "rules", "drop"),
    [
        (passes, 20, [], 0.05),
        (passes, 400, [], 0.01),
        (passes, 100, [Rule(tolerance=0.01)], 0.02),
        (passes, 20, [Rule(tolerance=0.12)], 0.15),
        (lambda number: 1 - number / 100, 20, [], 0.01),
        (passes, 20, [Rule(tolerance=0.01, blocking=False)], None),
    ],
)
def test_a_steady_suite_states_the_least_drop_that_it_can_have_past_the_tolerance(score, count, rules, drop):
    assert figure(with_history(evidence(score, count), score, 4), Gate(rules)) == pytest.approx(drop)


@pytest.mark.parametrize(("shared", "drop"), [(10, 0.135), (11, None), (20, None)])
def test_there_is_no_figure_if_most_pairs_share_a_reply(shared, drop):
    assert figure(sharing(evidence(passes, 20), shared)) == pytest.approx(drop)


@pytest.mark.parametrize(("runs", "drop"), [(3, None), (4, 0.05)])
def test_enough_history_makes_up_for_shared_replies(runs, drop):
    assert figure(with_history(sharing(evidence(passes, 20), 20), passes, runs)) == drop


@pytest.mark.parametrize(("count", "drop"), [(20, 0.135), (1000, 0.0137), (2, None)])
def test_equal_scores_in_one_pair_of_runs_do_not_show_a_suite_steady(count, drop):
    assert figure(evidence(passes, count)) == pytest.approx(drop, abs=0.0002)


def test_a_baseline_shows_nothing_of_the_noise():
    first = evidence(passes, 20)
    assert figure(replace(first, base=replace(first.base, blessed=True))) is None


@pytest.mark.parametrize("suite", ["seldom", "all-flaky", "graded"])
def test_the_gate_mostly_catches_the_drop_that_a_run_states(suite):
    world = World(suite, 20, shared=0.4)
    assert 0.7 <= power(world, stated(world, 30)) < 1


@pytest.mark.parametrize("suite", ["all-flaky", pytest.param("seldom", marks=pytest.mark.slow)])
def test_a_run_and_the_audit_state_much_the_same_drop(suite, monkeypatch):
    monkeypatch.setattr("evalbot.tasks.audit.noise.simulation._MOST_PULLS", 20)
    world = World(suite, 20)
    drops, of_audit = stated(world, 20), audited(world)
    assert 1 / 1.5 < median(drops) / of_audit < 1.5
    assert min(drops) > of_audit / 2
