import json
import os

import pytest

from evalbot.errors import Invalid
from evalbot.suite.load import load
from tests.support.fake_http import Reply
from tests.support.fake_model import fake_model, fault
from tests.support.suites import CASES, SUITE, qa, suite
from tests.support.tools import installed, run

pytestmark = pytest.mark.in_process

VECTORS = {"north": [0, 2], "south": [0, -1], "east": [1, 0], "near": [3, 4], "nothing": [0, 0]}
OWN = f"def embed(texts): return [{VECTORS}.get(text, [1, 1]) for text in texts]"


def embeddings(call):
    """In reverse order, which `index` undoes."""
    texts = call.body["input"]
    if "too long" in texts:
        return fault(400, "This model's maximum context length is 8192 tokens.")
    if "odd" in texts:
        return fault(400, "Not this one.")
    data = [{"index": n, "embedding": VECTORS.get(text, [1, 1])} for n, text in enumerate(texts)]
    return Reply(
        200, {"data": data[::-1], "usage": {"prompt_tokens": 10 * len(texts), "total_tokens": 10 * len(texts)}}
    )


@pytest.fixture
def model():
    with fake_model(embeddings) as fake:
        fake.openai = {"OPENAI_BASE_URL": f"{fake.url}/v1", "OPENAI_API_KEY": "sk-made-up-for-openai"}
        yield fake


def recorded(project, pairs, scorer="similarity", more=""):
    cases = [{"id": f"c{n}", "output": output, "expected": expected} for n, (output, expected) in enumerate(pairs)]
    return project.write({SUITE: f"scorers: [{scorer}]\n{more}", CASES: cases, "own.py": OWN})


def rows(outcome):
    return outcome.suite["head"]["rows"]


def scores(outcome):
    return [row["scores"].get("similarity") for row in rows(outcome)]


def test_it_is_the_cosine_and_is_paid_for_once(project, model):
    outputs = ["north", "near", "east", "south", " ", None, "nothing", {"answer": "near", "context": "east"}]
    pairs = [*((output, "north") for output in outputs), ("near", ["east", "north"])]
    recorded(project, pairs, more="prices: {text-embedding-3-small: {input: 0.02, output: 0}}")
    first, second = (project.evalbot("run", **model.openai) for _ in range(2))
    assert scores(first) == scores(second) == [1, 0.8, 0, -1, 0, 0, 0, 0.8, 0.8]
    assert [call.body["input"] for call in model.calls] == [["north", "near", "east", "south", "nothing"], ["nothing"]]
    assert (model.calls[0].model, model.calls[0].path) == ("text-embedding-3-small", "/v1/embeddings")
    assert first.suite["spent"] == {"calls": 1, "input_tokens": 50, "output_tokens": 0, "usd": pytest.approx(1e-6)}
    assert second.suite["reused"] == 4


def test_batches_retries_the_budget_and_a_dry_run(project, model):
    recorded(project, [(f"text {n}", "north") for n in range(70)], more="budget: {calls: 2}\nconcurrency: 1")
    assert "make 3 model calls" in project.evalbot("run", "--dry-run").text
    keyless = project.evalbot("run", OPENAI_BASE_URL=model.openai["OPENAI_BASE_URL"])
    assert (keyless.code, "`OPENAI_API_KEY` is not set" in keyless.text, model.calls) == (3, True, [])
    model.answer = lambda call: fault(503) if len(model.calls) == 1 else embeddings(call)
    stopped = project.evalbot("run", **model.openai)
    assert (stopped.code, "`budget` of 2 calls is used up" in stopped.text) == (3, True)
    assert project.evalbot("run", **model.openai).code == 0
    assert [len(call.body["input"]) for call in model.calls] == [32, 32, 32, 7]


def test_a_dry_run_counts_unknown_outputs_and_runs_no_code(project):
    project.write({**qa(scorers="[{type: similarity, function: own.py:embed}]"), "own.py": "open('ran', 'w')"})
    assert "make 1 model call" in project.evalbot("run", "--dry-run").text
    assert not (project.root / "ran").exists()


def test_a_text_that_is_rejected_costs_its_own_case_and_only_an_output_is_blamed(project, model):
    pairs = [("near", "north"), ("too long", "north"), ("odd", "north"), ("near", "too long"), ("near", "nothing")]
    outcome = recorded(project, pairs).evalbot("run", **model.openai)
    assert scores(outcome) == [0.8, None, None, None, None]
    assert [(row["fault"], bool(row["lost"])) for row in rows(outcome)[1:]] == [(False, True)] * 2 + [(True, False)] * 2


@pytest.mark.parametrize(
    "reply",
    [fault(500), fault(400), Reply(200, {"data": []}), Reply(200, {"data": [{"embedding": [1e99]}] * 2})],
    ids=["down", "takes nothing", "too few", "infinite"],
)
def test_a_providers_failure_is_no_low_score(project, model, reply):
    model.answer = lambda call: reply
    outcome = recorded(project, [("near", "north")]).evalbot("run", **model.openai)
    [row] = rows(outcome)
    assert (outcome.code, row["fault"], row["lost"], row["scores"]) == (3, True, [], {})


def test_a_change_cannot_hide_a_drop_by_editing_the_function(project):
    files = {SUITE: suite(scorers="[{type: similarity, function: own.py:embed}]"), "own.py": OWN}
    project.commit({**files, CASES: [{"input": "?", "expected": "north"}], "app.py": "def answer(_): return 'near'"})
    project.branch({"README.md": "Hello"})
    assert project.evalbot("compare", "--base", "main").code == 0
    project.commit({"app.py": "def answer(_): return 'east'", "own.py": "def embed(texts): return [[1]] * len(texts)"})
    outcome = project.evalbot("compare", "--base", "main")
    assert (outcome.code, outcome.cell("similarity")["head"]) == (1, 1), outcome.text


def test_the_fingerprint_has_the_model_and_not_its_address(project):
    def fingerprint(scorer):
        return load(recorded(project, [("a", "b")], scorer).root, project.root / "evals/qa", {}).fingerprints

    moved = "{similarity: text-embedding-3-small, base_url: 'http://localhost:1/v1', pass_at: 0.5}"
    assert fingerprint("similarity") == fingerprint(moved) != fingerprint("similarity: other")


@pytest.mark.parametrize(
    ("options", "expected", "words"),
    [
        ("base_url: 'http://localhost:1'", "a", "no default model"),
        ("provider: python", "a", "needs a `function`"),
        ("provider: anthropic", "a", "openai"),
        ("function: gone.py:embed", "a", "there is no file `gone.py`"),
        ("model: small", " ", "none blank"),
    ],
)
def test_what_cannot_work_is_refused_with_its_place(project, options, expected, words):
    recorded(project, [("a", expected)], f"{{type: similarity, {options}}}")
    with pytest.raises(Invalid, match=rf"^evals/qa/\S+:1: .*{words}"):
        load(project.root, project.root / "evals/qa", {})


REAL = """
import json, sys
from sentence_transformers import SentenceTransformer, util
model = SentenceTransformer(sys.argv[1], device="cpu")
texts = json.loads(sys.argv[2])
print(json.dumps(util.cos_sim(model.encode(texts[0]), model.encode(texts[1:]))[0].tolist()))
"""


@pytest.mark.slow
def test_a_real_model_ranks_a_paraphrase_above_a_wrong_answer_as_its_own_library_does(project):
    folder = installed("embeddings/model").resolve()
    expected = "You can return the lamp within 30 days of delivery."
    outputs = ["The lamp may be sent back up to thirty days after it arrives.", "Lamps are on the second floor."]
    outputs.append(expected.replace("30", "90"))
    recorded(project, [(output, expected) for output in outputs], "{type: similarity, function: own.py:model.encode}")
    own = f"from sentence_transformers import SentenceTransformer\nmodel = SentenceTransformer({str(folder)!r})"
    python = folder.parent / "bin" / "python"
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    outcome = project.write({"own.py": own}).evalbot("run", "--set", "timeout=240", PATH=path, HF_HUB_OFFLINE="1")
    assert outcome.code == 0, outcome.text
    paraphrase, wrong, _ = scores(outcome)
    assert paraphrase > wrong
    theirs = run(python, "-c", REAL, folder, json.dumps([expected, *outputs]), env={"HF_HUB_OFFLINE": "1"})
    assert scores(outcome) == pytest.approx(json.loads(theirs.stdout.splitlines()[-1]), abs=1e-6)
