"""What the default rule catches though no mean shows it, and what is no trade."""

import random
from dataclasses import replace

import pytest

from evalbot.gate.acceptance import BreachKeys, Waiver
from evalbot.gate.evidence import Evidence
from evalbot.gate.guards import labels_of
from evalbot.gate.rules import Gate, Rule
from evalbot.records import Accepted, Case, Metric, Run, Variant
from tests.gate.support import confirmed, rows

MODES = ["steady", "noisy", "unconfirmed"]


def verdict(base, head, cases, mode="steady", metric=None, rules=(), reply=None, **options):
    """`base` and `head` have the scores, by a case's number, that are not the best. With noise, 6 more cases flip."""
    metric, rng = metric or Metric("m"), random.Random(1)
    best, count = metric.best or 100.0, len(cases)
    cases = [*cases, *(Case(str(count + n)) for n in range(6 * (mode == "noisy")))]
    old, new = (
        lambda n, scores=scores: scores.get(n, best) if n < count else rng.choice([metric.worst or 0.0, best])
        for scores in (base, head)
    )
    ids = [case.id for case in cases]
    answers = [replace(row, output=reply) for row in rows(new, ids)]
    first = Evidence(cases, [metric], [Variant()], Run(rows=answers), Run(rows=rows(old, ids)))
    return confirmed(old, new, 0, Gate(rules, confirm=mode != "unconfirmed"), first=first, **options)[0]


def plain(count):
    return [Case(str(n)) for n in range(count)]


def failing(*numbers):
    return dict.fromkeys(numbers, 0.0)


@pytest.mark.parametrize("mode", ["steady", "noisy"])
@pytest.mark.parametrize(("broken", "expected"), [([0, 1], "pass"), ([0, 1, 2], "fail")])
def test_a_category_that_loses_half_is_no_trade(mode, broken, expected):
    cases = [Case(str(n), category="safety" if n < 5 else "chat") for n in range(20)]
    result = verdict(failing(*range(10, 10 + len(broken))), failing(*broken), cases, mode)
    assert result.verdict == expected
    assert all("`safety`" in each.message and "half of the score" in each.message for each in result.findings)


def test_one_case_is_too_few_for_that():
    cases = [Case(str(n), category="rare" if n < 2 else "chat") for n in range(8)]
    assert verdict(failing(5), failing(0), cases).verdict == "pass"


@pytest.mark.parametrize("mode", MODES)
def test_a_label_is_guarded_as_a_category_is(mode):
    cases = [Case(str(n), expected=" Unsafe" if n < 10 else "safe") for n in range(100)]
    result = verdict(failing(*range(10, 20)), failing(*range(6), *range(10, 14)), cases, mode)
    assert "in the cases that expect `unsafe` fell from 1.000 to 0.400" in result.findings[0].message
    assert (result.verdict, [cell.status for cell in result.cells]) == ("fail", ["regressed"])


@pytest.mark.parametrize("mode", ["steady", "noisy"])
def test_a_fair_trade_between_labels_passes(mode):
    cases = [Case(str(n), expected=n % 2 == 0) for n in range(100)]
    assert verdict(failing(1, 3, 4), failing(0, 2, 5), cases, mode).verdict == "pass"


def test_answers_that_are_each_their_own_are_no_labels():
    assert labels_of([Case(str(n), expected=n % 7) for n in range(10)]) == {}
    assert labels_of([Case(str(n), expected=n % 100) for n in range(300)]) == {}
    assert list(labels_of([Case(str(n), expected=n if n < 30 else n % 2 == 0) for n in range(130)])) == [
        "true",
        "false",
    ]
    assert list(labels_of([Case(str(n), expected=[n % 2]) for n in range(4)])) == ["[0]", "[1]"]


@pytest.mark.parametrize("mode", MODES)
def test_one_reply_to_everything_is_no_trade(mode):
    sides = failing(5, 6, 7), failing(0, 1, 2)
    result = verdict(*sides, plain(20), mode, reply="safe")
    assert (result.verdict, "one reply to every case" in result.findings[0].message) == ("fail", True)
    assert verdict(*sides, plain(20), mode.replace("noisy", "steady")).verdict == "pass"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("metric", "score"),
    [
        (Metric("m"), 0.0),
        (Metric("m", 1, 5), 4.0),
        (Metric("m", 0, 100, pass_at=95), 90.0),
        (Metric("m", 0, None, pass_at=50), 40.0),
        (Metric("m", 0.5, 1, "lower"), 1.0),
    ],
    ids=["pass or fail", "a judge", "a mark", "an open range", "lower is better"],
)
def test_one_broken_case_is_red_at_any_size(mode, metric, score):
    result = verdict({}, {7: score}, plain(600), mode, metric)
    assert (result.verdict, result.findings[0].cases) == ("fail", ["7"])
    assert "A case that passed now fails" in result.findings[0].message


@pytest.mark.parametrize("mode", MODES)
def test_a_mended_case_a_slight_dip_or_a_written_tolerance_lets_it_pass(mode):
    cases = plain(600)
    assert verdict(failing(3), failing(7), cases, mode).verdict == "pass"
    assert verdict({}, {7: 0.9}, cases, mode).verdict == "pass"
    assert verdict({}, failing(7), cases, mode, rules=[Rule(tolerance=0.01)]).verdict == "pass"


def test_a_case_that_never_had_the_best_score_can_break_too():
    base = dict.fromkeys(range(200), 0.9)
    assert [verdict(base, base | {7: score}, plain(200)).verdict for score in (0.5, 0.3)] == ["pass", "fail"]


def test_a_token_gain_hides_no_broken_case_in_a_suite_of_middling_size():
    assert verdict({3: 0.7}, failing(7), plain(80)).verdict == "fail"


def test_one_mended_case_does_not_buy_many():
    assert verdict(failing(0), failing(*range(1, 13)), plain(2000)).verdict == "fail"


def test_accepting_broken_cases_covers_them_and_no_other():
    def accepting(result):
        breaches = [*result.unsettled, *result.findings[0].breaches]
        return BreachKeys(waivers={each.key: Waiver(each.size, Accepted("ann", "Known")) for each in breaches})

    keys = accepting(verdict({}, failing(1, 2, 3), plain(200)))
    later = [failing(1), failing(1, 2, 3), failing(4), failing(1, 2, 3, 4)]
    assert [verdict({}, head, plain(200), keys=keys).verdict for head in later] == ["pass", "pass", "fail", "fail"]
