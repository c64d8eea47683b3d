import pytest

from evalbot.records import Finding, Run
from evalbot.report.summary import facts, headline
from tests.support.results import BASE, cell, errored, failed, never_ran, passed, result

ADVICE = Finding("bound", "`latency` is high.", blocking=False)


@pytest.mark.parametrize(
    ("suites", "start"),
    [
        ([passed()], "Passed: no regression"),
        ([passed(base=None)], "Passed, with nothing to compare with"),
        ([passed(cells=[cell("new", delta=None)])], "Passed, with nothing to compare with"),
        ([passed(base=Run(blessed=True))], "Passed against the baseline"),
        ([passed(cells=[cell("tolerated", delta=-0.01)])], "Passed: some scores fell, but no rule is broken"),
        ([passed(cells=[cell("inconclusive", delta=-0.04)])], "Passed, with 1 inconclusive drop"),
        ([passed(findings=[ADVICE])], "Passed, with 1 advisory finding"),
        ([failed()], "Failed: hybrid got worse: recall@5 fell from 1.000 to 0.667"),
        ([failed(findings=[ADVICE, Finding("bound", "Too low.")])], "Failed: Too low."),
        ([failed(blocking=False)], "Failed (comment only): hybrid"),
        ([never_ran()], "Not measured: OPENAI_API_KEY is not set"),
        ([passed("a"), failed("b"), passed("c")], "1 suite failed and 2 passed. b: hybrid got worse"),
        ([passed(), passed(findings=[ADVICE])], "2 suites passed, with 1 advisory finding"),
        (
            [never_ran("a", blocking=False), failed("b")],
            "1 suite failed and 1 not measured (comment only). b:",
        ),
        ([], "Not measured: no suite was run"),
    ],
)
def test_the_headline_gives_the_verdict(suites, start):
    assert headline(result(*suites)).startswith(start)


def test_the_headline_fits_a_commit_status():
    line = headline(result(failed(findings=[Finding("regression", "🔥\n\ud800\x1b" * 500)])))
    assert len(line) == 140
    assert line.isprintable()
    assert max(len(character.encode()) for character in line) < 4


def test_the_facts_name_both_commits_and_their_times():
    assert facts(passed()) == (
        "6 cases · 2 variants · head: `9f2c41d` (1.4 s, median 12 ms) · base: `3b8e7a5` (1.4 s, median 12 ms)"
    )


def test_one_error_brings_the_counts_of_both_sides():
    assert "head: `9f2c41d` (10 scored, 2 errored," in facts(errored())
    assert "base: `3b8e7a5` (12 scored, 0 errored," in facts(errored())


def test_a_working_tree_and_a_baseline_are_not_passed_off_as_commits():
    suite = passed(base=Run(BASE, blessed=True))
    suite.head.dirty = True
    assert "head: working tree on `9f2c41d`" in facts(suite)
    assert facts(suite).endswith("base: baseline of `3b8e7a5`")
