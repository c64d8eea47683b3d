"""Damaged input is read, or refused with an `EvalbotError`. `FUZZ_ROUNDS` makes the search longer."""

import json
import os
from functools import partial
from pathlib import Path
from random import Random
from traceback import extract_tb

import pytest

from evalbot.errors import EvalbotError, Invalid
from evalbot.files.source import Source
from evalbot.github import artifact
from evalbot.github.events import command_in
from evalbot.pipeline.diff import diff
from evalbot.store import history
from evalbot.store.baseline import Baseline, read_baseline
from evalbot.suite.load import load
from tests.limits import samples
from tests.limits.mutation import damaged, encoded, with_odd_bytes

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))


def write(folder, files):
    for name, sample in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(name, sample))
    return folder / next(iter(files))


def fuzz(folder, files, read):
    write(folder, files)
    read()
    random, refused, crashes = Random(0), 0, {}
    for _ in range(ROUNDS):
        name = random.choice([name for name, sample in files.items() if not isinstance(sample, bytes)])
        write(folder, {name: (data := damaged(random, name, files[name]))})
        try:
            read()
        except EvalbotError as error:
            assert error.message
            refused += 1
        except Exception as error:
            *_, last = (frame for frame in extract_tb(error.__traceback__) if "/evalbot/" in frame.filename)
            crashes[f"{Path(last.filename).name}:{last.lineno} {type(error).__name__}"] = f"{error!s:.99} {data!r:.900}"
        write(folder, {name: files[name]})
    assert not crashes, "\n".join(f"{place}: {what}" for place, what in crashes.items())
    assert refused


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "evals" / "qa"


@pytest.fixture
def result(tmp_path):
    base = write(tmp_path, {"base.json": samples.tools.promptfoo({"a": True, "b": True})})
    return diff(base, write(tmp_path, {"head.json": samples.tools.promptfoo(samples.MARKS)}))


@pytest.mark.parametrize("kind", samples.SUITES)
def test_suites(tmp_path, folder, kind):
    fuzz(folder, samples.SUITES[kind], partial(load, tmp_path, folder, {}))


@pytest.mark.parametrize("kind", samples.CASE_FILES)
def test_cases(tmp_path, folder, kind):
    fuzz(folder, samples.PLAIN | samples.CASE_FILES[kind], partial(load, tmp_path, folder, {}))


def test_a_prompt_in_place_of_its_path(tmp_path, folder):
    write(folder, samples.SUITES["prompt"])
    with pytest.raises(Invalid, match="File name too long"):
        load(tmp_path, folder, {"target.prompt": "Answer the question. " * 20})


def fuzz_diff(folder, files):
    base, head = write(folder / "base", files), write(folder / "head", files)
    fuzz(head.parent, files, lambda: diff(base, head).dumped)


@pytest.mark.parametrize("kind", samples.RESULTS)
def test_results_of_other_tools(tmp_path, kind):
    fuzz_diff(tmp_path, samples.RESULTS[kind])


def test_our_result(tmp_path, result):
    (path := tmp_path / "ours.json").write_bytes(result.dumped)
    fuzz_diff(tmp_path, {"result.json": json.loads(path.read_text())})


def test_a_forks_result(tmp_path, result):
    (path := tmp_path / "ours.json").write_bytes(result.dumped)
    files = {"result.zip": {"result.json": json.loads(path.read_text())}}
    fuzz(tmp_path, files, lambda: artifact.read((tmp_path / "result.zip").read_bytes(), "a" * 40, {}))


def test_baseline(tmp_path, folder, result):
    write(folder, samples.PLAIN | samples.CASE_FILES["json"])
    suite, [measured] = load(tmp_path, folder, {}), result.suites
    files = {"baseline.json": json.loads(Baseline.of(measured).text())}
    fuzz(folder, files, lambda: read_baseline(suite).run(measured.cases, measured.metrics))


def test_history(tmp_path, result):
    def read():
        history.joined(Source(path, path.name).text())
        for entry in history.read(tmp_path, path):
            if isinstance(entry, EvalbotError):
                raise entry

    path, line = tmp_path / "history.jsonl", json.loads(history.line(result.suites[0]))
    fuzz(tmp_path, {path.name: [line | {"at": "2025-01-01T00:00:00Z"}]}, read)


def test_a_command_is_one_line_that_the_comment_holds():
    random, found = Random(0), set()
    comment = b"> /eval help\n\n```\n/eval help\n```\n`a` <!-- b --> <pre>c</pre>\r\n/eval accept it is meant\r\n"
    for _ in range(ROUNDS * 20):
        body = with_odd_bytes(random, comment).decode(errors="replace")
        found.add(words := command_in(body))
        assert words is None or (words in body and "\n" not in words and words == words.strip())
    assert {None, "accept it is meant"} < found
