from dataclasses import replace

import pytest

from evalbot.gate.evidence import Evidence
from evalbot.gate.rules import Allowance, Gate, Rule
from evalbot.records import Case, Metric, Row, Run, Variant
from tests.gate.support import judge

M = Metric("m")
ERROR = "error"


def run(values, variant=None):
    """A score a case, in order; ERROR is a crash, None no row, and a list holds repeats."""
    return Run(
        rows=[
            Row(f"c{n}", variant, r, error="boom\ntrace", lost=("m",))
            if value == ERROR
            else Row(f"c{n}", variant, r, scores={"m": value})
            for n, repeats in enumerate(values)
            if repeats is not None
            for r, value in enumerate(repeats if isinstance(repeats, list) else [repeats])
        ]
    )


def gated(base, head, *rules, metric=M, categories=None, errors=0, baseline=None, must_pass=()):
    cases = [Case(f"c{n}", category=categories and categories[n], must_pass=n in must_pass) for n in range(len(head))]
    evidence = Evidence(cases, [metric], [Variant()], run(head), base and run(base), baseline and run(baseline))
    return judge(evidence, Gate([Rule(**rule) for rule in rules], Allowance(errors)))


@pytest.mark.parametrize(
    ("head", "status", "verdict"),
    [(0.5, "same", "pass"), (0.6, "improved", "pass"), (0.49, "tolerated", "pass"), (0.489, "regressed", "fail")],
)
def test_the_default_tolerance_is_one_percent_of_the_range(head, status, verdict):
    result = gated([0.5], [head])
    assert (result.cells[0].status, result.verdict) == (status, verdict)


def test_a_value_on_the_bound_passes_despite_rounding():
    five = Metric("m", 1, 5)
    assert gated([4.4], [3.9], {"tolerance": 0.5}, metric=five).verdict == "pass"
    assert gated([4.4], [3.89], {"tolerance": 0.5}, metric=five).verdict == "fail"
    assert gated(None, [0.1, 0.7], {"min": 0.4}).verdict == "pass"


def test_lower_can_be_better():
    lower = Metric("m", direction="lower")
    assert gated([0.5], [0.4], metric=lower).cells[0].status == "improved"
    assert "rose from 0.500 to 0.600" in gated([0.5], [0.6], metric=lower).findings[0].message


def test_a_category_can_fail_while_the_mean_holds():
    result = gated([1, 0], [0, 1], categories="ab")
    assert [cell.status for cell in result.cells] == ["same", "regressed", "improved"]
    assert [finding.cases for finding in result.findings] == [["c0"]]
    assert gated([1, 0], [0, 1], {"tolerance": 0.01}, categories="ab").verdict == "pass"


def test_a_rule_can_hold_each_case():
    assert gated([1, 0], [0, 1]).verdict == "pass"
    assert gated([1, 0], [0, 1], {"tolerance": 0, "per": "case"}).findings[0].cases == ["c0"]
    assert gated(None, [1, 0.2], {"min": 0.5, "per": "case"}).findings[0].cases == ["c1"]


def test_a_category_selector_judges_that_category_only():
    assert gated(None, [1, 0], {"category": "a", "min": 0.9}, categories="ab").verdict == "pass"
    assert gated(None, [1, 0], {"category": "b", "min": 0.4}, categories="ab").verdict == "fail"


def test_null_turns_the_default_tolerance_off():
    assert gated([1], [0], {"tolerance": None}).verdict == "pass"
    assert gated([1], [0], {"min": 0}).verdict == "fail"


def test_an_open_range_is_gated_only_by_name():
    tokens = Metric("m", 0, None, "lower")
    assert gated([10], [99], {"tolerance": 1, "metric": "m"}, metric=tokens).verdict == "fail"
    assert gated([10], [99], metric=tokens).verdict == "pass"


def test_an_advisory_rule_is_shown_and_passes():
    result = gated([1], [0], {"tolerance": 0, "blocking": False})
    assert (result.verdict, result.findings[0].blocking) == ("pass", False)


def test_a_bound_is_absolute_and_says_when_the_base_breaks_it_too():
    result = gated([0.7], [0.7], {"min": 0.8})
    assert (result.verdict, result.cells[0].status, result.cells[0].bound) == ("fail", "out_of_bounds", ("min", 0.8))
    assert "The base breaks this too" in result.findings[0].message


def test_a_rule_on_what_nothing_measured_fails():
    assert gated([1], [1], {"metric": "other", "min": 0}).verdict == "fail"


def test_must_pass():
    assert gated([1, 0], [1, 0], must_pass=[0]).verdict == "pass"
    [finding] = gated([1, 0], [1, 0], must_pass=[1]).findings
    assert (finding.kind, finding.cases) == ("invariant", ["c1"])
    assert "The base fails `c1` too" in finding.message
    assert gated(None, [0.8], metric=Metric("m", pass_at=0.8), must_pass=[0]).verdict == "pass"


def test_a_lost_case_never_improves_the_verdict():
    result = gated([1, 0.2], [1, ERROR], errors=1)
    assert (result.verdict, result.cells[0].head) == ("fail", 0.5)


def test_too_many_errors_are_one_finding_and_no_pass():
    result = gated([1, 1], [1, ERROR])
    assert result.verdict == "error"
    assert [(f.kind, f.cases, f.detail) for f in result.findings] == [("unmeasured", ["c1"], "trace")]


def test_no_allowance_lets_a_run_without_answers_pass():
    result = gated([0, 0], [ERROR, ERROR], errors=99)
    assert (result.verdict, result.cells[0].status, result.cells[0].head) == ("error", "unmeasured", None)


def test_an_allowance_can_be_a_share():
    assert [Allowance(5, percent=True).of(rows) for rows in (19, 20, 100)] == [0, 1, 5]


def test_a_case_that_only_the_base_crashes_on_is_new():
    assert gated([1, ERROR], [1, 0]).verdict == "error"  # half of a suite is more than a few cases
    result = gated([1, ERROR, 1, 0], [1, 0, 1, 0])
    assert (result.verdict, result.cells[0].delta, result.cells[0].head) == ("pass", 0, 0.5)
    assert "`c1`" in result.notes[0]


def test_equally_flaky_sides_show_no_delta():
    assert gated([[1, ERROR]], [[ERROR, 1]], errors=1).cells[0].status == "same"


def test_a_drop_is_measured_from_the_better_of_base_and_baseline():
    assert gated([0.992], [0.984]).verdict == "pass"
    assert gated([0.992], [0.984], baseline=[1]).verdict == "fail"
    assert gated([0.5], [0.5], baseline=[1]).verdict == "pass"
    assert gated([1], [0.9], baseline=[0.5]).verdict == "fail"


def test_weights_pool_a_ratio():
    rows = [Row("c0", scores={"m": 1.0}, weights={"m": 3.0}), Row("c1", scores={"m": 0.0})]
    evidence = Evidence([Case("c0"), Case("c1")], [M], [Variant()], Run(rows=rows))
    assert judge(evidence, Gate()).cells[0].head == 0.75


@pytest.mark.parametrize("shared", [True, False], ids=["in one finding", "in two"])
def test_the_largest_drop_leads_as_a_share_of_its_range(shared):
    metrics, ids = [Metric("first"), Metric("wide", 0, 100), Metric("most")], [f"c{n}" for n in range(6)]

    def side(label, **low):
        best = {"first": 1, "wide": 100, "most": 1}
        return [
            Row(case, label, scores=best | low if case == ids[label == "b" and not shared] else best) for case in ids
        ]

    head, base = Run(rows=side("a", first=0.8) + side("b", wide=50, most=0)), Run(rows=side("a") + side("b"))
    evidence = Evidence(list(map(Case, ids)), metrics, [Variant("a"), Variant("b")], head, base)
    found = judge(evidence, Gate()).findings
    assert (len(found), found[0].drop.words) == (2 - shared, "`most` for `b` fell from 1.000 to 0.833")
    assert found[0].message.startswith(found[0].drop.words)


def test_variants_with_one_cause_share_a_finding_and_others_are_new_or_removed():
    def side(**values):
        return Run(rows=[row for label, value in values.items() for row in run([value], label).rows])

    variants = [Variant(label, {"mode": label}) for label in "abc"]
    evidence = Evidence([Case("c0")], [M], variants, side(a=0, b=0.5, c=1), side(a=1, b=1, d=1))
    result = judge(evidence, Gate())
    assert [cell.status for cell in result.cells] == ["regressed", "regressed", "new", "removed"]
    assert [finding.message for finding in result.findings] == [
        "`m` for `a` fell from 1.000 to 0.000. The tolerance is 0.01. `b` got worse as well."
    ]
    only_c = Rule(variant={"mode": "c"}, min=1, tolerance=0)
    assert judge(evidence, Gate([only_c])).verdict == "pass"


@pytest.mark.parametrize(
    ("crashes", "then", "verdict"),
    [(3, 0, "pass"), (4, 0, "error"), (19, 0, "error"), (19, 1, "pass")],
    ids=["a few", "more than a few", "nearly all", "all are mended"],
)
def test_cases_that_could_not_be_compared_must_be_few_or_harmless(crashes, then, verdict):
    result = gated([ERROR] * crashes + [1] * (20 - crashes), [then] * crashes + [1] * (20 - crashes))
    assert result.verdict == verdict
    assert all(finding.breaches and len(finding.cases) == crashes for finding in result.findings)


def test_a_gap_that_could_break_no_rule_passes():
    assert gated([ERROR] * 4 + [1] * 16, [0] * 4 + [1] * 16, {"tolerance": 0.25}).verdict == "pass"


def with_faults(values, faults):
    return Run(rows=[*run(values).rows[faults:], *(Row(f"c{n}", error="down", fault=True) for n in range(faults))])


@pytest.mark.parametrize(("faults", "verdict"), [(3, "pass"), (4, "error")])
@pytest.mark.parametrize("rule", [{"tolerance": 0.01}, {"tolerance": None, "min": 0.9}])
def test_faults_that_max_errors_allows_must_be_few_too(faults, rule, verdict):
    cases, both = [Case(f"c{n}") for n in range(20)], with_faults([1] * 20, faults)
    assert judge(Evidence(cases, [M], [Variant()], both, both), Gate([Rule(**rule)], Allowance(10))).verdict == verdict


def test_a_fault_on_a_case_that_must_pass_is_no_failure_of_it():
    evidence = Evidence([Case("c0", must_pass=True), Case("c1")], [M], [Variant()], with_faults([1, 1], 1))
    assert [finding.kind for finding in judge(evidence, Gate([], Allowance(1))).findings] == ["unmeasured"]


def test_a_stale_baseline_cannot_stand_in_for_the_base():
    cases, baseline = [Case(f"c{n}") for n in range(10)], Run(rows=run([1]).rows, blessed=True)
    evidence = Evidence(cases, [M], [Variant()], run([1] + [0] * 9), baseline)
    assert judge(evidence, Gate()).verdict == "pass"
    assert judge(replace(evidence, due={case.id for case in cases}), Gate()).verdict == "error"


def test_the_worst_score_everywhere_on_both_sides_measures_nothing():
    assert [gated(base, [0, 0]).verdict for base in ([0, 0], [0, 1], None)] == ["error", "fail", "pass"]
    assert gated([0, 0], [0, 1]).verdict == "pass"


def test_an_interval_stays_within_what_the_metric_can_be():
    assert gated([1, 1, 0], [0, 0, 1]).cells[0].interval == (-1, 1)
