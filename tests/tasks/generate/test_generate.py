import json
import random
import shlex
from pathlib import Path

import pytest
import yaml

from evalbot.errors import Invalid
from evalbot.files.documents import read_document
from evalbot.files.source import Source
from evalbot.pipeline.request import Request
from evalbot.tasks.generate.drafts import locate
from evalbot.tasks.generate.recipe import read_recipe
from evalbot.tasks.generate.run import _yaml, generate
from tests.support.fake_model import KEY, Said, fake_model, fault

pytestmark = pytest.mark.in_process

EXAMPLE = Path(__file__).parents[3] / "examples/spans/spec.yaml"
FACTS = [{"id": "buyer", "text": "Zoë 🚲 buys"}, {"id": "007", "text": "It costs: 900"}]
ORDER = {"name": "order", "description": "An order", "facts": FACTS}


def writer(call):
    asked = json.loads(call.prompt)
    facts = asked["facts"]
    return {
        "document": "\r\n".join([f"# 👩‍🔧 Café {asked['sample']}", asked["description"], *facts.values(), ""]),
        "facts": {name: {"sentence": text, "quote": text} for name, text in facts.items()},
    }


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def model(monkeypatch):
    with fake_model(writer) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


@pytest.fixture
def run(project):
    def run(samples, **keys):
        project.write({"spec.json": {"documents": [ORDER], **keys}})
        return generate(Request(project.root), project.root / "spec.json", samples, project.root / "out")

    return run


@pytest.mark.parametrize(
    ("text", "quote", "sentence", "found"),
    [
        ("Buyer: Ana Ruiz. Price: 900 EUR.", "Ana Ruiz", "", [(7, 15)]),
        ("é🚲\r\nAna\r\nRuiz", " Ana Ruiz\n", "", [(4, 13)]),
        ("Room 900. Price: 900.", "900", "Price: 900.", [(17, 20)]),
        ("Pay 9. Pay 9. Room 9.", "9", "Pay 9.", [(4, 5), (11, 12)]),
        ("In 1900, (900)", "900", "", [(10, 13)]),
        ("价格是九百元", "九百", "", [(3, 5)]),
        ("Room 900. Price: 900.", "900", "It is 900.", "2 times"),
        ("Room 900 costs 900.", "900", "Room 900 costs 900.", "2 times"),
        ("Zoë", "Zoe", "", "not in"),
        ("a b", " ", "a b", "not in"),
    ],
)
def test_locate(text, quote, sentence, found):
    if isinstance(found, str):
        with pytest.raises(ValueError, match=found):
            locate(text, quote, sentence)
    else:
        assert locate(text, quote, sentence) == found


def test_any_text_survives_yaml(tmp_path):
    rng = random.Random(1)
    parts = [*"a1 \t\r\n\x85\u2028\ufeff\x1b\x7f'\"\\#:-~é🚲", "null", "True", "no", "1e3", ".5", "---", "<<"]
    texts = parts + ["".join(rng.choices(parts, k=rng.randrange(6))) for _ in range(2000)]
    path = tmp_path / "texts.yaml"
    path.write_bytes(_yaml(texts).encode())
    assert read_document(Source(path, "texts.yaml")) == yaml.safe_load(path.read_bytes()) == texts


def test_layout_and_second_run(project, model, run):
    assert run(2).locations == 4
    first, _ = sorted((project.root / "out/cases").iterdir())
    files = tree(first)
    assert files.pop("documents/order.md") == "# 👩‍🔧 Café 1\r\nAn order\r\nZoë 🚲 buys\r\nIt costs: 900\r\n".encode()
    assert {name: yaml.safe_load(data) for name, data in files.items()} == {
        "case.meta.yaml": {"documents": [{"file": "order.md", "introduced_facts": FACTS}]},
        "documents/order.meta.yaml": {
            "facts": [
                {"id": "buyer", "locations": [{"start": 24, "end": 34, "located_text": "Zoë 🚲 buys"}]},
                {"id": "007", "locations": [{"start": 36, "end": 49, "located_text": "It costs: 900"}]},
            ]
        },
    }
    (first / "documents/order.md").write_text("edited")
    before = tree(project.root / "out")
    again = run(3)
    assert (again.present, again.written, len(model.calls)) == (2, 1, 3)
    assert len({json.loads(call.prompt)["style"] for call in model.calls}) == 3
    assert run(1, documents=[ORDER | {"description": "A rhyme"}]).written == 1
    assert before.items() < tree(project.root / "out").items()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda good: "Sure!", "not JSON"),
        (lambda good: Said(good, stop="max_tokens"), "max_tokens"),
        (lambda good: good | {"document": "Zoë 🚲 buys"}, "`007` is not in the document"),
        (lambda good: good | {"facts": {}}, "no quote for `buyer` and `007`"),
        (lambda good: good | {"document": good["document"] + "\ud83d"}, "broken character"),
        (lambda good: good | {"document": good["document"] + KEY}, "secret"),
    ],
)
def test_a_bad_reply_is_asked_again_and_then_dropped(project, model, run, spoil, reason):
    model.answer = lambda call: spoil(writer(call)) if len(model.calls) <= 4 else writer(call)
    result = run(1)
    [said] = result.dropped.values()
    assert reason in said
    assert (result.written, result.spent.calls, tree(project.root / "out")) == (0, 3, {})
    result = run(1)
    assert (result.written, result.spent.calls, result.dropped) == (1, 2, {})


def test_samples_must_differ(model, run):
    same = []
    model.answer = lambda call: same.append(writer(call)) or same[0]
    for result in (run(2), run(2)):
        assert result.written + result.present == 1
        assert "is the same as" in next(iter(result.dropped.values()))


def test_a_stopped_run_leaves_no_half_case_and_loses_no_call(project, model, run):
    documents = [ORDER, ORDER | {"name": "note", "description": "A note"}]
    result = run(2, documents=documents, budget={"calls": 3}, concurrency=1)
    assert "`budget` of 3 calls" in result.stopped
    assert (result.written, len(tree(project.root / "out"))) == (1, 5)
    result = run(2, documents=documents)
    assert (result.written, result.reused, len(model.calls)) == (1, 1, 4)
    assert "Café 2" in json.loads(model.calls[-1].prompt)["earlier_documents"][0]


def test_a_python_function_as_the_model(project, run):
    reply = {"document": "A B", "facts": {f["id"]: {"sentence": "A B", "quote": "B"} for f in FACTS}}
    project.write({"writer.py": f"def write(prompt, **_):\n    return {json.dumps(reply)!r}\n"})
    assert run(1, model={"function": "writer.py:write"}).written == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name: order", "name: ../order", "spec.yaml:3: `name` names a file"),
        ("name: delivery", "name: Order", "spec.yaml:8: the name `order` is repeated"),
        ("id: price", "id: buyer", "spec.yaml:7: the id `buyer` is repeated"),
        ("budget:", "budgte:", "spec.yaml:13: unknown key `budgte`. Did you mean `budget`"),
        ("budget: {usd: 0.50}", "model: {provider: openai}", "spec.yaml:13: `provider: openai` has no default"),
    ],
)
def test_a_bad_spec(tmp_path, old, new, message):
    (tmp_path / "spec.yaml").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(Invalid, match=message):
        read_recipe(Source(tmp_path / "spec.yaml", "spec.yaml"))


def test_the_command_says_what_is_missing(project, model):
    command = ("generate", EXAMPLE, "--samples", 2, "--out", "orders")
    keyless = project.evalbot(*command, ANTHROPIC_BASE_URL=model.url)
    assert (keyless.code, model.calls, (project.root / "orders").exists()) == (3, [], False)
    assert "ANTHROPIC_API_KEY" in keyless.stderr
    model.answer = lambda call: (
        fault(400, "Prompt is too long.") if json.loads(call.prompt)["sample"] == 2 else writer(call)
    )
    done = project.evalbot(*command, **model.env)
    assert done.code == 3
    assert "-002, at order.md: " in done.stdout
    assert "Wrote 1 case to orders/cases: 2 documents, 4 grounded locations." in done.stdout
    assert "1 of 2 cases could not be written" in done.stderr


def test_the_command_that_it_suggests_scores_what_it_wrote(project, model):
    done = project.evalbot("generate", EXAMPLE, "--samples", 2, "--out", "my orders", **model.env)
    assert done.code == 0, done.text
    assert "Made 4 model calls (480 tokens, " in done.stdout
    model.answer = lambda call: {"explanation": "So.", "entailed": "mudguard" not in fact(call), "tightness_score": 5}
    scored = project.evalbot(*shlex.split(done.stdout.rpartition("run: evalbot ")[2]), **model.env)
    assert scored.code == 0, scored.text
    assert len(scored.suite["head"]["rows"]) == 4
    assert scored.cell("fact_location_rate_raw")["head"] == 1
    assert scored.cell("verified_span_precision")["head"] == 0.75


def fact(call):
    return call.prompt.partition("</fact-")[0]
