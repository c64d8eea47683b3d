import csv
import io
import random

import pytest
from openpyxl import load_workbook

from evalbot.errors import Invalid
from evalbot.pipeline.request import Request
from evalbot.records import Case, Metric
from evalbot.tasks.calibrate.questions import questions, shown
from evalbot.tasks.calibrate.run import Terms, of_suite
from evalbot.tasks.calibrate.sample import JudgedAnswer, JudgedScore, sample
from evalbot.tasks.calibrate.sheet import write_sheet
from tests.support.fake_model import fake_model
from tests.support.judging import material, ruling
from tests.support.suites import CASES, SUITE

pytestmark = pytest.mark.in_process

RUBRIC = "scorers: [{type: rubric, dimensions: {tone: It is polite., depth: It goes deep.}}]\n"
LONG = random.Random(0).randbytes(20_000).hex() + "3"
OUTPUTS = ["=1+1", '{"a": "é;\\"", "b": 2}', LONG, "two\r\nlines \x1b 4", "005"]
"""The last digit of each is the score that the judge gives it."""


def grade(text):
    return int(next(filter(str.isdigit, reversed(text))))


@pytest.fixture
def judge(project, monkeypatch):
    """After a run, whose replies are in no cache."""
    with fake_model(lambda call: ruling(call, grade(material(call)["output"]), "Secret reason.")) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        cases = [{"id": f"c{n}", "input": f"Task {n}", "output": text} for n, text in enumerate(OUTPUTS)]
        project.write({SUITE: RUBRIC, CASES: cases})
        assert project.evalbot("run", "--no-cache", **model.env).code == 0
        model.calls.clear()
        yield model


def suite_of(project):
    return Request(project.root).load()[0]


def written(project):
    write_sheet(suite_of(project), project.root / "new.csv", 50)
    rows = csv.DictReader(io.StringIO((project.root / "new.csv").read_bytes().decode("utf-8-sig"), newline=""))
    return sorted(rows, key=lambda row: row["input"])


def read(project, rows, encoding="utf-8", delimiter=","):
    with (path := project.root / "saved.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return of_suite(Request(project.root), suite_of(project), Terms(), path)


def test_a_workbook_is_written_blind_and_read_back_partly_filled(project, judge):
    write = ("calibrate", "--sample", "50", "--labels", "labels.xlsx")
    assert "Wrote 5 of" in project.evalbot(*write).stdout
    book = load_workbook(path := project.root / "labels.xlsx")
    header, *body = book.active.rows
    rows = {row[1].value: {name.value: cell for name, cell in zip(header, row, strict=True)} for row in body}
    assert not any(cell.data_type == "f" or "Secret" in str(cell.value) for row in body for cell in row)
    assert "".join(rows["Task 2"][name].value for name in ("answer", "answer 2", "answer 3")) == LONG
    assert "tone, from 1 (absent or wrong) to 5 (excellent): It is polite." in rows["Task 0"]["criteria"].value
    rows["Task 0"]["labels.tone"].value, rows["Task 2"]["labels.tone"].value = 1, 5
    book.save(path)
    saved = path.read_bytes()
    assert (project.evalbot(*write).code, path.read_bytes()) == (2, saved)
    done = project.evalbot("calibrate", "--labels", "labels.xlsx", "--min", "exact=0.6")
    assert (done.code, judge.calls) == (1, [])
    for said in ("3 rows of 5", "2 blank labels", "labelled 5, scored 3\n    Secret reason."):
        assert said in done.stdout


def test_labels_stay_with_their_answers_when_the_cases_and_the_rubric_change(project, judge):
    rows = [row | {"labels.tone": n} for n, row in enumerate(written(project), 1)]
    assert rows[0]["answer"] == "'=1+1"
    project.write({SUITE: RUBRIC.replace("polite", "kind"), CASES: [{"id": "c0", "input": "New", "output": "5"}]})
    assert read(project, rows).overall.statistics.exact == 1
    asked = {material(call)["task"]: material(call)["output"] for call in judge.calls}
    assert (len(asked), asked["Task 0"], asked["Task 2"]) == (5, "=1+1", LONG)


def test_another_judge_is_asked_again(project, judge):
    rows = [written(project)[0] | {"labels.tone": 1}]
    project.write({SUITE: RUBRIC + "judge: {model: claude-haiku-4-5, votes: 3}"})
    assert read(project, rows).spent.calls == 3


def test_a_sheet_as_people_save_it(project, judge):
    rows = [{"Who": "me", **row, "answer": "1-Jan", "labels.tone": f" {n},5"} for n, row in enumerate(written(project))]
    for encoding, delimiter in (("utf-8-sig", ";"), ("utf-16", "\t"), ("cp1252", ",")):
        found = read(project, rows[:0:-1], encoding, delimiter)
        assert (found.overall.statistics.n, found.overall.statistics.mae) == (4, 0.5)
        assert "Columns that were not read: `Who`." in found.notes
    first, second = rows[1:3]
    for faulty, said in [
        ([first | {"labels.tone": "good"}], f"must be a number.*{first['id']}"),
        ([first | {"labels.tone": 6}], "runs from 1 to 5"),
        ([first | {"labels.tone": " "}], "no row has a label"),
        ([first | {"labels.tnoe": 3}], "no scorer gives `tnoe`"),
        ([first | {"key": ""}], "no `key`"),
        ([first | {"key": first["key"][:-4]}], "cut short"),
        ([second | {"id": first["id"]}], "sort whole rows"),
        ([first, first], "two rows"),
    ]:
        with pytest.raises(Invalid, match=said):
            read(project, faulty)


def test_a_sample_covers_rare_grades_and_categories():
    kinds = [(5, "common")] * 200 + [(1, "common"), (3, "common"), (5, "rare")]
    answers = [
        JudgedAnswer(Case(f"c{n}", category=category), 0, "text", None, {"tone": JudgedScore(score, None, "")})
        for n, (score, category) in enumerate(kinds)
    ]
    chosen = sample(answers * 2, [Metric("tone", 1, 5)], 6)
    assert {(each.rulings["tone"].score, each.case.category) for each in chosen} == set(kinds)
    assert [each.id for each in chosen] == sorted({each.id for each in chosen})


def test_a_conversation_is_shown_as_turns(project):
    suite = suite_of(project.write({SUITE: RUBRIC, CASES: [{"input": "Hi", "output": "x"}]}))
    call = {"function": {"name": "find", "arguments": '{"n": 1}'}}
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": None, "tool_calls": [call]}]
    answer = JudgedAnswer(suite.cases[0], 0, {"reply": "", "turns": [], "ended": "", "messages": messages}, None, {})
    assert shown(suite, answer, questions(suite))["answer"] == 'User: Hi\n\nAssistant calls find({"n": 1})'
    messages[1]["tool_calls"] = [{"verb": "find"}]  # a transcript keeps a call of an unknown shape as it is
    assert shown(suite, answer, questions(suite))["answer"] == 'User: Hi\n\nAssistant calls {"verb": "find"}'
