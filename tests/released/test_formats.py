"""What a release stored opens whole. Each folder here was written by one, and is never written again."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evalbot.github.memory import recall
from evalbot.pipeline import flow
from evalbot.pipeline.request import Request

pytestmark = [
    pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("format-*")), ids=lambda p: p.name),
    pytest.mark.slow,
]


@pytest.fixture
def old(project, stored):
    shutil.copytree(stored, project.root, dirs_exist_ok=True)
    project.commit()
    return project


def test_its_baseline_is_compared_with_and_its_cache_saves_every_call(old):
    (old.root / ".evalbot").mkdir()
    with closing(sqlite3.connect(old.root / ".evalbot/cache.sqlite")) as cache:
        cache.executescript((old.root / "cache.sql").read_text())
    suite = old.evalbot("run").suite
    assert [cell["status"] for cell in suite["cells"]] == ["same", "same"]
    assert (suite["notes"], suite["spent"]["calls"], suite["reused"]) == ([], 0, 2)


def test_its_result_is_compared_with_todays(old):
    outcome = old.evalbot("diff", "result.json", old.evalbot("run").out / "result.json")
    assert (outcome.code, [cell["delta"] for cell in outcome.suite["cells"]]) == (0, [0, 0])


def test_its_shard_is_merged_without_asking_again(old):
    shard = json.loads((old.root / "shard-1-of-1.json").read_text())
    shard["run"]["head commit"] = old.git("rev-parse", "HEAD")
    old.write({"../shards/shard-1-of-1.json": shard})
    suite = old.evalbot("run", "--merge", "../shards").suite
    assert [cell["status"] for cell in suite["cells"]] == ["same", "same"]
    rows = zip(suite["head"]["rows"], shard["parts"][0]["own"]["head"], strict=True)
    assert all(new.items() >= old.items() for new, old in rows)  # with the times that they took then


def test_its_history_and_its_resolved_pairs_are_read(old):
    history = old.evalbot("history")
    assert "on the default branch: 2 runs" in history.stdout and not history.stderr
    assert "0 duplicates in 3 cases, 1 resolved" in old.evalbot("audit", "--no-judge").stdout


def test_what_its_comment_accepted_stays_accepted(old):
    old.write({"app.py": (old.root / "app.py").read_text().replace('"Yes."', '"No."')})
    waivers = recall((old.root / "comment.txt").read_text()).waivers
    assert [flow.run(Request(old.root, waivers=each)).verdict for each in ({}, waivers)] == ["fail", "pass"]
