import json

import pytest
from click.testing import CliRunner

from evalbot.cli import group
from evalbot.errors import Invalid

pytestmark = pytest.mark.in_process


@pytest.fixture
def calibrate(tmp_path):
    def run(file, flags):
        arguments = ["calibrate", str(file), *flags.split(), "--out", str(tmp_path / "out")]
        done = CliRunner().invoke(group, arguments, standalone_mode=False, catch_exceptions=False)
        return json.loads((tmp_path / "out/calibration.json").read_text()) | {"shown": done.output}

    return run


def figures(part, names):
    return tuple(round(part["statistics"][name], 4) for name in names.split())


def test_the_published_figures_of_llmjudge(calibrate, shared):
    found = calibrate(
        shared / "llmjudge/confusion.csv", "--columns human_label,judge_label --dimension judge --count count"
    )
    assert {name: figures(part, "n kappa exact mae quadratic_kappa") for name, part in found["dimensions"].items()} == {
        "willia-umbrela1": (4423, 0.2863, 0.5338, 0.5991, 0.5044),
        "Olz-gpt4o": (4423, 0.2625, 0.5132, 0.6279, 0.5069),
        "NISTRetrieval-instruct0": (4423, 0.1877, 0.4284, 0.6896, 0.3828),
        "TREMA-nuggets": (4423, 0.0604, 0.3651, 0.9509, 0.1555),
    }
    assert found["dimensions"]["willia-umbrela1"]["confusion"]["counts"][0][:3] == [1521, 369, 88]
    found = calibrate(shared / "llmjudge/judges.csv", "--columns willia-umbrela1,Olz-gpt4o")
    assert figures(found["overall"], "kappa") == (0.7070,)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--columns human_1+human_2+human_3,chatgpt --round", (0.2642, 0.6832, 1.1424, 0.3182)),
        (
            "--columns human_1+human_2+human_3,beluga_13b --round --dimension criterion",
            (0.3644, 0.8288, 0.8374, 0.3539),
        ),
        ("--columns human_1,human_2", (0.2822, 0.6324, 1.2528, 0.1786)),
    ],
)
def test_the_figures_of_hanna(calibrate, shared, flags, expected):
    found = calibrate(shared / "hanna/scores.csv", flags)
    assert figures(found["overall"], "n exact within_1 mae spearman") == (6336, *expected)


@pytest.mark.parametrize(("judge", "expected"), [("gpt4", [35, 38, 44]), ("chatgpt", [17, 22, 28])])
def test_the_published_figures_of_llmbar(calibrate, shared, judge, expected):
    columns = (f"label,{judge}", f"label,{judge}_swapped", f"{judge},{judge}_swapped")
    found = [calibrate(shared / "llmbar/gptout.jsonl", f"--columns {pair}")["overall"] for pair in columns]
    assert [part["statistics"]["exact"] * 47 for part in found] == pytest.approx(expected)


def test_words_rounding_and_a_pass_mark(calibrate, tmp_path):
    (tmp_path / "a.csv").write_text("id,ok,said,a,b\nx,yes,TRUE,2,2.5\nx,no,pass,3,2.4\ny,fail,0,1,1\n")
    assert figures(calibrate(tmp_path / "a.csv", "--columns ok,said")["overall"], "exact") == (0.6667,)
    found = calibrate(tmp_path / "a.csv", "--columns a,b --round --pass-at 3")
    assert figures(found["overall"], "pass_agreement") == (0.3333,)
    assert [(pair["case"], pair["score"]) for pair in found["disagreements"]] == [("x", 3), ("x, line 3", 2)]


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("1,2,1\n3,,1", "", "a.csv:3: this row has no `judge`"),
        ("1,good,1", "", "a.csv:2: `judge` must be a number, or yes or no, not `good`"),
        ("1,nan,1", "", "a.csv:2: `judge` must be a number"),
        ("1,2,-1", "--count n", "a.csv:2: `n` must be a count"),
        ("1,2,1", "--dimension judg", "Did you mean `judge`"),
        ("", "", "there are no rows"),
    ],
)
def test_a_bad_row_is_an_error_and_leaves_no_old_figures(calibrate, tmp_path, rows, flags, message):
    (tmp_path / "a.csv").write_text(f"human,judge,n\n{rows}\n")
    with pytest.raises(Invalid, match=message):
        calibrate(tmp_path / "a.csv", f"--columns human,judge {flags}")
    assert json.loads((tmp_path / "out/calibration.json").read_text())["verdict"] == "error"


def test_exit_codes_and_foreign_text(project):
    project.write({"a.jsonl": [{"id": "\n::error::\x1b[2J", "a": 1, "b": 2}, {"a": 2, "b": 2}]})
    passed = project.evalbot("calibrate", "a.jsonl", "--columns", "a,b", "--max", "mae=0.5")
    assert passed.code == 0
    assert "\x1b" not in passed.stdout and "::error" not in passed.stdout
    failed = project.evalbot("calibrate", "a.jsonl", "--columns", "a,b", "--min", "b.spearman=0")
    assert (failed.code, "`spearman` on `b` is not defined" in failed.stdout) == (1, True)
    for flags in (["--columns", "a,b", "--min", "kappa=nan"], ["--columns", "a"], []):
        assert project.evalbot("calibrate", "a.jsonl", *flags).code == 2
