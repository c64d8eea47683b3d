import json

import pytest

from evalbot.errors import Invalid
from evalbot.files.source import Source
from evalbot.importers.read import read_results

REPORT = {"run": {"rows": [{"name": "a", "reply": {"text": "Hi"}, "by": {"hybrid": {"mrr": 0.5}}, "tone": 1}]}}
FIELDS = {"id": "name", "output": "reply.text", "mrr": "by.hybrid.mrr"}


def read(tmp_path, text, key, fields, name="out.json"):
    (tmp_path / name).write_text(text)
    return read_results(Source(tmp_path / name, name), key, fields)


def test_key_and_fields_find_rows_and_nested_scores(tmp_path):
    (row,) = read(tmp_path, json.dumps(REPORT), "run.rows", FIELDS).rows
    assert (row.case, row.output, row.scores) == ("a", "Hi", {"mrr": 0.5, "tone": 1})


def test_fields_rename_the_columns_of_a_table(tmp_path):
    (row,) = read(tmp_path, "Test,Said,Mark\na,007,1\n", None, {"id": "Test", "output": "Said"}, "out.csv").rows
    assert (row.case, row.output, row.scores) == ("a", "007", {"mark": 1})


@pytest.mark.parametrize(
    ("key", "fields", "said"),
    [
        (None, {}, "set `key` and `fields`"),
        ("runs", FIELDS, "there is no `runs`"),
        ("run", FIELDS, "no list of objects"),
        ("run.rows", FIELDS | {"mrr": "by.hybird.mrr"}, "no row has `by.hybird.mrr`"),
    ],
)
def test_a_wrong_path_is_named(tmp_path, key, fields, said):
    with pytest.raises(Invalid, match=said):
        read(tmp_path, json.dumps(REPORT), key, fields)
