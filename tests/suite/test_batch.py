import pytest

from evalbot.errors import Invalid
from evalbot.suite.folders import default_suites
from evalbot.suite.load import load
from tests.support.spans import batch, located, span

TEXT = "Rent: 900."
OWN, PREDICTED = located(rent=[span(TEXT, "900")]), located(rent=[span(TEXT, "Rent")])
FILES = batch(TEXT, {"rent": "The rent is 900."}, OWN) | {"suite.yaml": "cases: batch\nscorers: [spans]\n"}
META, SPANS = "batch/cases/sale/case.meta.yaml", "batch/cases/sale/documents/deed.meta.yaml"
MIRRORED = "mine/cases/sale/documents/deed.predictions.yaml"
PREDICTING = {"suite.yaml": "cases: {path: batch, predictions: mine}\nscorers: [spans]\n"}


def loaded(project, files):
    return load(project.write(FILES).write(files).root, project.root, {})


def listing(file):
    return {META: f"documents:\n  - introduced_facts: []\n    file: {file}\n"}


@pytest.mark.parametrize(
    ("files", "output"),
    [
        ({}, OWN),
        ({SPANS: None}, {"facts": []}),
        (listing("documents/deed.md"), OWN),
        (PREDICTING | {MIRRORED: PREDICTED}, PREDICTED),
        (PREDICTING | {"mine/cases/.keep": ""}, {"facts": []}),
    ],
)
def test_a_document_is_a_case_with_the_chosen_spans(project, files, output):
    given, recorded = loaded(project, files).outputs["sale/deed", None]
    assert (given["document"], recorded) == (TEXT, output)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (listing("../../../../suite.yaml"), "case.meta.yaml:3: `file` must name a file in documents/"),
        (listing("/deed.md"), "case.meta.yaml:3: `file` must name"),
        (listing("gone.md"), "case.meta.yaml:3: there is no file"),
        ({META: "documents:\n  - file: deed.md\n"}, "case.meta.yaml:2: `introduced_facts` is missing"),
        ({META: "- deed.md\n"}, "case.meta.yaml:1: this must be a mapping"),
        ({"batch/cases/other/documents/a.md": "A"}, "other/case.meta.yaml: cannot be read"),
        ({SPANS: "note: x\nfacts: 7\n"}, "deed.meta.yaml:2: spans are written as"),
        (PREDICTING, "suite.yaml:1: there is no folder `mine/cases`"),
        (PREDICTING | {MIRRORED.replace("deed", "dead"): PREDICTED}, "dead.predictions.yaml:1: these spans are for"),
        ({"suite.yaml": PREDICTING["suite.yaml"] + "target: {command: cat}\n"}, "or from a `target`. Keep one"),
        ({"suite.yaml": "cases: {predictions: mine}\nscorers: [spans]\n"}, "`predictions` is for a batch"),
        ({"suite.yaml": "cases: [batch, more.yaml]\nscorers: [spans]\n"}, "the only source"),
    ],
)
def test_a_bad_batch_is_refused_with_its_place(project, files, message):
    with pytest.raises(Invalid, match=message):
        loaded(project, files)


def test_a_link_cannot_lead_out_of_the_batch(project):
    project.write(FILES | {"private.md": "Not for the judge."})
    (project.root / "batch/cases/sale/documents/link.md").symlink_to(project.root / "private.md")
    with pytest.raises(Invalid, match="leads out of its batch"):
        loaded(project, listing("link.md"))


def test_a_batch_with_no_suite_runs_only_when_it_is_named(project):
    assert default_suites(project.write(batch(TEXT, {}, top="evals/batch")).root) == []
