import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from evalbot.errors import Unmeasured
from evalbot.llm import cache
from evalbot.llm.spec import Judge, ModelSpec
from evalbot.redaction import hide
from tests.llm.support import CLAUDE, Checkout, ask, ask_all, gateway, in_turn, question
from tests.support.fake_model import KEY, fault

FILE = ".evalbot/cache.sqlite"


def counting(model):
    model.answer = lambda call: f"reply {len(model.calls)}"


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def test_a_question_is_paid_once_in_a_run_and_never_in_the_next(model, tmp_path):
    model.answer = lambda call: call.prompt.upper()
    cold, warm = gateway(tmp_path), gateway(tmp_path)
    first = ask_all(cold, tmp_path, "aaaabab", at_once=3)
    assert [answer.value for answer in first] == list("AAAABAB")
    assert all(answer.usage.calls == 1 for answer in first)
    again = ask_all(warm, tmp_path, "aaaabab")
    assert [new._replace(provenance=old.provenance) for old, new in zip(first, again, strict=True)] == first
    assert [{answer.provenance.replayed for answer in some} for some in (first, again)] == [{False}, {True}]
    assert (len(model.calls), cold.spent.calls, cold.reused, warm.spent.calls, warm.reused) == (2, 2, 0, 0, 2)


def test_all_that_decides_a_reply_is_in_the_key_and_nothing_else(model, tmp_path, monkeypatch):
    ask(tmp_path)
    questions = [question("Ho"), question(system="S"), question(schema={}), question(draw=(0,)), question(draw=(0, 1))]
    specs = [{"model": "m"}, {"max_tokens": 9}, {"temperature": 0}, {"effort": "low"}, {"base_url": f"{model.url}/b"}]
    assert not any(ask(tmp_path, one)[1].reused for one in questions)
    assert not any(ask(tmp_path, spec=ModelSpec(**spec))[1].reused for spec in specs)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another-made-up-key")
    assert ask(tmp_path, question(attempts=3), Judge(model=CLAUDE.name, votes=3))[1].reused == 1
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/c")
    assert ask(tmp_path)[1].reused == 0


def test_a_fresh_run_draws_once_and_replaces_the_reply(model, tmp_path):
    counting(model)
    ask(tmp_path)
    assert [a.value for a in ask_all(gateway(tmp_path, fresh=True), tmp_path, ["Hi", "Hi"])] == ["reply 2"] * 2
    assert ask(tmp_path)[0].value == "reply 2"


def test_a_reused_reply_has_todays_price(tmp_path):
    ask(tmp_path)
    gate = gateway(tmp_path, prices={CLAUDE.name: {"input": 1e6, "output": 0}})
    assert (ask_all(gate, tmp_path, ["Hi"])[0].usage.usd, gate.reused) == (100, 1)


def test_only_a_reply_that_can_be_read_is_kept_or_reused(model, tmp_path):
    model.answer = in_turn("prose", "more prose", "4")
    assert ask(tmp_path, question(read=int))[0].error
    assert ask(tmp_path)[0].value == "more prose"
    assert ask(tmp_path, question(read=int))[0].value == 4


def test_a_private_model_is_neither_shared_nor_stored(model, tmp_path):
    counting(model)

    async def run():
        gate, base, head = gateway(tmp_path), Checkout(tmp_path), Checkout(tmp_path)
        answers = [await gate.ask(CLAUDE, question(), host, 30, private=True) for host in (base, head, base)]
        await gate.close()
        return [answer.value for answer in answers]

    assert asyncio.run(run()) == ["reply 1", "reply 2", "reply 1"]
    assert not (tmp_path / FILE).exists()


def test_a_run_that_stops_keeps_what_it_paid_for(model, tmp_path):
    model.answer = in_turn("A", "B", fault(401), "C")
    with pytest.raises(Unmeasured):
        ask_all(gateway(tmp_path), tmp_path, "abc", at_once=1)
    assert [answer.value for answer in ask_all(gateway(tmp_path), tmp_path, "abc")] == ["A", "B", "C"]


def test_no_secret_and_no_prompt_is_stored(model, tmp_path):
    model.answer = lambda call: {"key": f"It is {KEY}.", "dsn": "made-up-dsn"}.get(call.prompt, "plain reply")
    hide({"APP_DSN": "made-up-dsn"})
    gate = gateway(tmp_path)
    *_, error = ask_all(gate, tmp_path, ["key", "dsn", "my prompt", question("key", int, draw=(1,))])
    stored = b"".join(path.read_bytes() for path in (tmp_path / ".evalbot").iterdir())
    assert b"plain reply" in stored
    assert b"made-up" not in stored
    assert b"my prompt" not in stored
    assert KEY not in error.error


def overwrite_pages(path):
    whole = path.read_bytes()
    path.write_bytes(whole[:4096] + b"\xff" * (len(whole) - 4096))


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_text("junk" * 99), overwrite_pages, lambda path: sql(path, "DROP TABLE replies")]
)
def test_a_damaged_cache_is_set_aside(tmp_path, damage):
    ask(tmp_path)
    damage(tmp_path / FILE)
    answer, gate = ask(tmp_path)
    assert (answer.value, ["set aside" in warning for warning in gate.warnings]) == ("Hello.", [True])
    assert (tmp_path / f"{FILE}.damaged").exists()
    _, gate = ask(tmp_path)
    assert (gate.reused, gate.warnings) == (1, [])


def test_a_damaged_reply_is_asked_again(model, tmp_path):
    ask(tmp_path)
    sql(tmp_path / FILE, """UPDATE replies SET reply = '{"text": 3'""")
    assert (ask(tmp_path)[0].value, len(model.calls)) == ("Hello.", 2)


@pytest.mark.parametrize("how", ["file", "link", "chosen"])
def test_a_committed_cache_is_ignored(model, project, monkeypatch, how):
    counting(model)
    if how == "chosen":
        monkeypatch.setenv("EVALBOT_CACHE_DIR", str(project.root / "kept/here"))
    ask(project.root)
    assert (ask(project.root)[1].reused, project.git("status", "--porcelain")) == (1, "")
    if how == "link":
        (project.root / ".evalbot").rename(project.root / "kept")
        (project.root / ".evalbot").symlink_to("kept")
    project.git("add", "--force", ".")
    project.commit()
    answer, gate = ask(project.root)
    assert (answer.value, ["committed" in warning for warning in gate.warnings]) == ("reply 2", [True])
    assert project.git("status", "--porcelain") == ""


def test_a_newer_cache_is_left_alone(tmp_path):
    ask(tmp_path)
    sql(tmp_path / FILE, "PRAGMA user_version = 2")
    before = (tmp_path / FILE).read_bytes()
    _, gate = ask(tmp_path)
    assert (gate.reused, ["newer" in warning for warning in gate.warnings]) == (0, [True])
    assert (tmp_path / FILE).read_bytes() == before


def test_a_cache_that_cannot_be_made_costs_a_warning(tmp_path):
    (tmp_path / ".evalbot").write_text("in the way")
    gate = gateway(tmp_path)
    assert [answer.value for answer in ask_all(gate, tmp_path, "ab")] == ["Hello."] * 2
    assert ["not kept" in warning for warning in gate.warnings] == [True]


def test_a_full_cache_can_still_be_read(tmp_path):
    warnings = []
    store = cache.Cache(tmp_path, warnings.append)
    store.put(b"a", b"kept")
    store._db.execute("PRAGMA max_page_count = 1")
    store.put(b"b", b"x" * 100_000)
    assert (store.get(b"a"), store.get(b"b"), ["full" in warning for warning in warnings]) == (b"kept", None, [True])
    store.close()


def test_the_replies_unused_for_longest_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 200_000)
    store = cache.Cache(tmp_path, pytest.fail)
    for number in range(100):
        store.put(bytes([number]), b"x" * 4000)
    store._db.execute("UPDATE replies SET used = used - 86400")
    store.get(bytes([0]))
    store.close()
    kept = [key[0] for (key,) in sql(tmp_path / FILE, "SELECT key FROM replies ORDER BY key")]
    assert 30 < len(kept) < 50
    assert kept == [0, *range(101 - len(kept), 100)]


def python(code, *args):
    command = [
        sys.executable,
        "-c",
        f"import os, sys, pathlib\nroot = pathlib.Path(sys.argv[1])\n{code}",
        *map(str, args),
    ]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


WRITER = """
from evalbot.llm.cache import Cache
store = Cache(root, sys.exit)
print(flush=True)
sys.stdin.read()
for number in range(200):
    key = f"{sys.argv[2]} {number}".encode()
    store.put(key, key)
    assert store.get(key) == key
if sys.argv[2] == "0":
    os._exit(0)
store.close()
"""


def test_parallel_processes_share_a_new_cache_and_one_that_dies_loses_nothing(tmp_path):
    writers = [python(WRITER, tmp_path, number) for number in range(4)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0] * 4
    assert sql(tmp_path / FILE, "SELECT count(*) FROM replies") == [(800,)]


def test_a_cached_run_imports_no_client(tmp_path):
    ask(tmp_path)
    code = "from tests.llm.support import ask\nprint(ask(root)[1].reused, {'anthropic', 'httpx2'} & set(sys.modules))"
    assert python(code, tmp_path).communicate(timeout=60)[0] == b"1 set()\n"


def test_a_dry_run_estimates_what_the_cache_lacks(model, tmp_path, monkeypatch):
    ask_all(gateway(tmp_path, dry=True), tmp_path, ["Hi"])
    assert list(tmp_path.iterdir()) == []
    ask(tmp_path)
    before = (tmp_path / FILE).read_bytes()
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    gate = gateway(tmp_path, {"calls": 1, "usd": 0}, dry=True)
    known, *new = ask_all(gate, tmp_path, ["Hi", "x" * 3999, "x" * 3999, "y" * 3999], at_once=1)
    assert (known.value, {(answer.error, answer.fault) for answer in new}) == ("Hello.", {("dry run", True)})
    assert (gate.reused, gate.spent.calls, gate.spent.input_tokens, gate.spent.output_tokens) == (1, 2, 2000, 600)
    assert (len(model.calls), (tmp_path / FILE).read_bytes()) == (1, before)


def test_a_reader_holds_up_no_writer_and_sees_what_that_stored(tmp_path):
    reader, writer = (cache.Cache(tmp_path, pytest.fail) for _ in range(2))
    writer.put(b"a", b"1")
    assert reader.get(b"a") == b"1"
    writer.put(b"b", b"2")
    assert reader.get(b"b") == b"2"
    reader.put(b"c", b"3")
    assert writer.get(b"c") == b"3"
    reader.close()
    writer.close()
