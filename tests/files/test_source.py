import json
import random

import pytest

from evalbot.files.source import Source
from tests.support.suites import SUITE

pytestmark = pytest.mark.in_process

WESTERN = ["Où est l'été ?", "Größe ändern", "¿Dónde está Málaga?", "ação não", "blåbærsyltetøy", "It’s “fine” – €5…"]
OTHER = ["Как вернуть товар?", "退款政策是什么？", "Zażółć gęślą jaźń", "α→β ≈ ∞", "Acme™ ©2024", "🎉🎉", "cafÃ©"]
TABLE = "id,input,expected,output\n1,crème brûlée,x,x\n"


def table(chance, texts, rows):
    return "id,input\n" + "".join(f"{n},{chance.choice(texts)}\n" for n in range(rows))


@pytest.fixture
def saved(tmp_path):
    def source(data):
        (tmp_path / "a.csv").write_bytes(data)
        return Source(tmp_path / "a.csv", "a.csv")

    return source


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf8_is_read_as_utf8_whatever_it_holds(saved, encoding):
    chance = random.Random(1)
    for _ in range(200):
        text = " ".join(chance.choices([*WESTERN, *OTHER, "\x1b[0m", "charset=cp1252"], k=chance.randrange(4)))
        source = saved(text.encode(encoding))
        assert (source.text(), source.encoding_notes()) == (text, [])


@pytest.mark.parametrize("rows", [1, 5, 500])
@pytest.mark.parametrize(
    ("encoding", "name", "texts"),
    [
        ("cp1252", "Windows-1252", WESTERN),
        ("utf-16", "UTF-16", WESTERN + OTHER),
        ("utf-32", "UTF-32", WESTERN + OTHER),
        ("utf-16-le", "UTF-16", [*WESTERN, "plain"]),
        ("utf-16-be", "UTF-16", [*WESTERN, "plain"]),
    ],
)
def test_another_encoding_is_read_and_named(saved, encoding, name, texts, rows):
    chance = random.Random(rows)
    for _ in range(10):
        source = saved((text := table(chance, texts, rows)).encode(encoding))
        assert source.text() == text
        assert f"`a.csv` is not UTF-8, and was read as {name}." in source.encoding_notes()[0]


def test_run_validate_and_diff_name_the_encoding(project):
    project.write({SUITE: "scorers: [equals]", "evals/qa/cases.csv": TABLE.encode("cp1252")})
    note = "`evals/qa/cases.csv` is not UTF-8, and was read as Windows-1252."
    assert note in project.evalbot("run").suite["notes"][0]
    assert "read as Windows-1252" in project.evalbot("validate").text
    project.write({"r.json": json.dumps([{"id": "a", "right": 1}]).encode("utf-16")})
    assert (
        "`r.json` is not UTF-8, and was read as UTF-16."
        in project.evalbot("diff", "r.json", "r.json").suite["notes"][0]
    )


def test_a_prompt_that_is_not_utf8_is_named_and_so_are_the_first_of_many_files(project):
    files = {f"evals/qa/cases/{n}.yaml": "{input: café, expected: thé}".encode("cp1252") for n in range(8)}
    project.write({SUITE: "target: {prompt: p.j2}\nscorers: [equals]", "p.j2": "Répète {{ input }}".encode("utf-16")})
    project.write({"evals/qa/cases/a.yaml": "{input: a, expected: b}"})
    assert "p.j2" in project.evalbot("validate").text
    assert "4 more files" in project.write(files).evalbot("validate").text
