import json
from pathlib import Path

import pytest

from evalbot.errors import Invalid, Unmeasured
from evalbot.files import limits
from evalbot.files.attachments import content_of, files_of, pages_of
from evalbot.llm.base import Prompt
from evalbot.llm.tokens import likely_tokens, worst_case_tokens
from evalbot.store.baseline import case_hash
from evalbot.suite.load import load
from tests.support.fake_model import fake_model
from tests.support.judging import ruling
from tests.support.pictures import b64, pdf, png
from tests.support.suites import CASES, SUITE, suite

pytestmark = pytest.mark.in_process

RED, BLUE, TERMS = png(255), png(0, 0, 255), pdf(2)
PHOTO = "evals/qa/photos/red.png"
ASKING = {
    CASES: [{"id": "c", "input": {"photo": "file://photos/red.png", "terms": "file://terms.pdf"}, "expected": "red"}],
    PHOTO: RED,
    "evals/qa/terms.pdf": TERMS,
    "ask.j2": "Which colour is {{ photo }}\nunder {{ terms }}",
}
PROMPT = "{prompt: ask.j2}"
LOOKING = f"""
    def answer(given):
        return "red" if open(given["photo"], "rb").read() == {RED!r} else "blue"
"""


def loaded(project, given, files=None):
    project.write(
        {SUITE: suite(), "app.py": "", CASES: [{"input": given, "expected": "x"}], PHOTO: RED, **(files or {})}
    )
    return load(project.root, project.root / "evals/qa", {})


@pytest.fixture
def model():
    with fake_model(lambda call: ruling(call, 5) if call.schema else "red") as fake:
        yield fake


def text(words):
    return {"type": "text", "text": words}


def block(kind, media_type, data):
    return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": b64(data)}}


def test_a_prompt_and_the_judge_get_the_files_and_nothing_keeps_their_bytes(project, model):
    project.commit({**ASKING, SUITE: suite(target=PROMPT, scorers="[relevance]")})
    outcome = project.evalbot("run", **model.env)
    assert outcome.code == 0, outcome.text
    asked, judged = model.calls
    image, document = block("image", "image/png", RED), block("document", "application/pdf", TERMS)
    assert asked.prompt == [text("Which colour is "), image, text("\nunder "), document]
    assert [part for part in judged.prompt if part["type"] != "text"] == [image, document]
    assert "red.png" not in json.dumps([asked.body, judged.body])
    kept = [path for top in (outcome.out, project.root / ".evalbot") for path in top.rglob("*") if path.is_file()]
    assert not [path for path in kept if RED in path.read_bytes() or b64(RED).encode() in path.read_bytes()]

    assert project.evalbot("run", **model.env).suite["reused"] == 2
    assert project.write({PHOTO: BLUE}).evalbot("run", **model.env).suite["reused"] == 0


def test_an_openai_style_server_gets_them_in_its_own_form(project, model):
    target = f"{{prompt: ask.j2, provider: openai, model: small, base_url: '{model.url}/v1'}}"
    assert project.write({**ASKING, SUITE: suite(target=target)}).evalbot("run").code == 0
    assert model.calls[0].prompt[1::2] == [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{b64(RED)}"}},
        {
            "type": "file",
            "file": {"filename": "document.pdf", "file_data": f"data:application/pdf;base64,{b64(TERMS)}"},
        },
    ]


def test_a_function_model_gets_paths(project):
    own = """
        def complete(prompt, files, **_):
            return " ".join([prompt, *(f"{f['media_type']}:{len(open(f['path'], 'rb').read())}" for f in files)])
    """
    project.write({**ASKING, "own.py": own, SUITE: suite(target="{prompt: ask.j2, function: own.py:complete}")})
    [row] = project.evalbot("run").suite["head"]["rows"]
    assert (
        row["output"] == f"Which colour is [file 1]\nunder [file 2] image/png:{len(RED)} application/pdf:{len(TERMS)}"
    )


def test_a_system_prompt_cannot_show_a_file(project, model):
    project.write({**ASKING, "system.j2": "{{ terms }}", SUITE: suite(target="{prompt: ask.j2, system: system.j2}")})
    [row] = project.evalbot("run", **model.env).suite["head"]["rows"]
    assert "a system prompt cannot hold an image or a PDF" in row["error"]
    assert not model.calls


def test_a_command_and_a_python_scorer_get_a_path(project):
    scorer = "def same(output, case): return int(output) == len(open(case['input'], 'rb').read())"
    files = {CASES: [{"input": "file://photos/red.png"}], PHOTO: RED, "own.py": scorer}
    project.write({**files, SUITE: suite(target="""{command: 'wc -c < "$(cat)"'}""", scorers="[python: own.py:same]")})
    assert project.evalbot("run").cell("same")["head"] == 1


@pytest.mark.slow
def test_a_change_cannot_hide_a_regression_by_replacing_the_picture(project):
    """The head calls only blue pictures red, and makes the case's picture blue."""
    project.commit({**ASKING, "app.py": LOOKING, SUITE: suite()})
    project.branch({"app.py": LOOKING.replace("==", "!="), PHOTO: BLUE})
    outcome = project.evalbot("compare", "--base", "main")
    assert outcome.code == 1, outcome.text
    assert outcome.suite["yardstick"] == ["It edits 1 case: `c`."]
    assert (outcome.cell("equals")["base"], outcome.cell("equals")["head"]) == (0, 1)


@pytest.mark.parametrize("more", ["", "sides: serial"])
def test_both_sides_get_the_same_file_from_outside_the_suite_and_its_paths(project, more):
    files = {CASES: [{"id": "c", "input": {"photo": "file://../../data/a.png"}, "expected": "red"}], "data/a.png": RED}
    project.commit({**files, "app.py": LOOKING, SUITE: suite(f"paths: [app.py]\n{more}")})
    project.branch({"data/a.png": BLUE})
    outcome = project.evalbot("compare", "--base", "main")
    assert (outcome.code, outcome.suite["skipped"]) == (0, None), outcome.text
    assert [outcome.suite[side]["rows"][0]["output"] for side in ("base", "head")] == ["blue", "blue"]


def test_the_content_is_in_the_hash_and_not_in_the_id(project):
    red, again, blue = (loaded(project, "file://photos/red.png", {PHOTO: data}).cases[0] for data in (RED, RED, BLUE))
    assert case_hash(red) == case_hash(again) != case_hash(blue)
    assert red.id == blue.id


@pytest.mark.parametrize(
    "written",
    [
        "file://photos\\red.png",
        "file://photos/red.png#0123456789abcdef",
        " file://./photos/red.png\n",
        'file://a "b" é.JPG',
    ],
)
def test_a_file_is_known_by_its_content_however_it_is_written(project, written):
    [case] = loaded(project, {"all": [written]}, {'evals/qa/a "b" é.JPG': RED}).cases
    [file] = files_of(case)
    assert (file.media_type, content_of(file)) == ("image/png", RED)
    assert file in json.dumps(case.input, ensure_ascii=False)


@pytest.mark.parametrize("written", ["file:///srv/a.pdf", "file://notes.txt", "What is in file://photos/red.png?"])
def test_any_other_address_stays_text_with_a_note(project, written):
    found = loaded(project, written)
    assert found.cases[0].input == written
    assert "is passed on as text" in found.notes[0]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("gone.png", None, "there is no file `gone.png`"),
        (PHOTO, None, "write `file://photos/red.png`"),
        ("../../../outside.png", RED, "outside the checkout"),
        ("link.png", None, "outside the checkout"),
        ("scan.tiff", b"II*\0", "no PNG, JPEG, GIF, WebP or PDF"),
        ("empty.png", b"", "no PNG, JPEG, GIF, WebP or PDF"),
        ("big.png", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("huge.pdf", pdf(100), "over the limit"),
        ("a.png\nfile://b.png", None, "one path, on one line"),
    ],
)
def test_a_file_that_cannot_be_used_is_text_to_code_and_refused_for_a_prompt(project, monkeypatch, name, data, words):
    monkeypatch.setattr(limits, "ATTACHMENT_BYTES", 1000)
    project.write({"../outside.png": RED, PHOTO: RED})
    (project.root / "evals/qa/link.png").symlink_to(project.root.parent / "outside.png")
    found = loaded(project, f"file://{name}", {} if data is None else {f"evals/qa/{name}": data})
    assert found.cases[0].input == f"file://{name}" and not files_of(found.cases[0])
    assert "is passed on as text" in found.notes[0] and words in found.notes[0]
    with pytest.raises(Invalid, match=f"^{CASES}:1: .*{words}"):
        loaded(project, f"file://{name}", {SUITE: suite(target=PROMPT), "ask.j2": "{{ input }}"})


def test_a_copy_that_was_removed_is_not_sent(project):
    [file] = files_of(loaded(project, "file://photos/red.png", {PHOTO: png(1, 2, 3)}).cases[0])
    Path(file.path).unlink()
    with pytest.raises(Unmeasured, match="changed or removed during the run"):
        content_of(file)


def test_the_estimates_count_pictures_and_pages(project):
    assert (pages_of(pdf(3)), pages_of(pdf(7, packed=True)), pages_of(b"%PDF-")) == (3, 7, 1)
    files = files_of(loaded(project, ["file://photos/red.png", "file://a.pdf"], {"evals/qa/a.pdf": TERMS}).cases[0])
    plain = Prompt(" ".join(files))
    assert likely_tokens(plain.showing(files), 1).input - likely_tokens(plain, 1).input == 1_600 + 2 * 3_000
    assert worst_case_tokens(plain.showing(files), 1).input - worst_case_tokens(plain, 1).input == 3 * 10_000


def test_a_picture_stays_in_its_turn_of_a_conversation(project, model):
    cases = [{"input": ["file://photos/red.png", "Which colour was that?"], "expected": "red"}]
    scorers = "[relevance, {type: similarity, function: own.py:embed}]"
    own = "def embed(texts): return [[text == 'red', 1] for text in texts]"
    project.write({CASES: cases, PHOTO: RED, "ask.j2": "{{ input }}", "own.py": own})
    outcome = project.write({SUITE: suite("conversation: true", PROMPT, scorers)}).evalbot("run", **model.env)
    assert (outcome.code, outcome.cell("similarity")["head"]) == (0, 1), outcome.text
    first, second, judged = model.calls
    image = block("image", "image/png", RED)
    assert first.prompt == second.body["messages"][0]["content"] == [image]
    assert image in judged.prompt
