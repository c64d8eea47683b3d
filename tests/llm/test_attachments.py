"""Images and PDFs that a prompt's text holds in Base64."""

import base64
import json
import textwrap
from urllib.parse import quote

import pytest

from evalbot.errors import Invalid
from evalbot.files.attachments import content_of
from evalbot.llm.attachments import with_files
from evalbot.llm.base import Prompt, PromptTurn
from evalbot.records import Case
from tests.support.fake_model import fake_model
from tests.support.judging import ruling
from tests.support.pictures import b64, pdf, png
from tests.support.suites import CASES, SUITE, suite

RED, TERMS = png(255), pdf(2)
URL = f"data:image/png;base64,{b64(RED)}"


@pytest.mark.parametrize(
    ("given", "data"),
    [
        (URL, RED),
        ({"type": "image_url", "image_url": {"url": URL}}, RED),
        ({"type": "input_file", "file_data": f"data:application/pdf;name=a.pdf;base64,{b64(TERMS)}"}, TERMS),
        ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": b64(RED)}}, RED),
        ({"inline_data": {"mime_type": "application/pdf", "data": base64.urlsafe_b64encode(TERMS).decode()}}, TERMS),
        (f"What is ![this]({URL})?", RED),
        ("data:application/pdf;base64," + "\n".join(textwrap.wrap(b64(TERMS), 76)), TERMS),
        (f"data:application/pdf;base64,{quote(b64(TERMS))}", TERMS),
    ],
)
def test_it_is_shown_as_a_file_in_any_shape(given, data):
    text, case = json.dumps(given), Case("c", given)
    prompt = with_files(Prompt(text, earlier=(PromptTurn("user", text),)), case)
    [file] = prompt.files
    assert content_of(file) == data and prompt.asked == [prompt.text] * 2
    assert file in json.dumps(json.loads(prompt.text)) and b64(data)[:20] not in prompt.text


@pytest.mark.parametrize("text", [f'<img src="{URL}">', f"url({URL})", f"{URL[:90]}...", "data:text/plain;base64,SGk="])
def test_code_and_examples_stay_text(text):
    assert with_files(Prompt(text), Case("c", text)) == Prompt(text)


def test_a_file_that_no_model_takes_is_refused_only_if_it_is_the_cases():
    url = "data:image/heic;base64," + b64(b"no picture " * 9)
    with pytest.raises(Invalid, match="Convert it"):
        with_files(Prompt(url), Case("c", url))
    assert with_files(Prompt(url), Case("c", "Draw.")) == Prompt(url)
    assert with_files(Prompt("Hello"), Case("c", url)) == Prompt("Hello")


@pytest.mark.parametrize(("target", "calls"), [("{python: app.py:answer}", 1), ("{prompt: ask.j2}", 2)])
def test_models_get_the_image_and_code_gets_the_url(project, target, calls):
    files = {"app.py": f"def answer(url): return 'red' if url == {URL!r} else 'no'", "ask.j2": "Colour? {{ input }}"}
    files |= {SUITE: suite(target=target, scorers="[equals, relevance]"), CASES: [{"input": URL, "expected": "red"}]}
    with fake_model(lambda call: ruling(call, 5) if call.schema else "red") as model:
        done = project.write(files).evalbot("run", **model.env)
    assert done.cell("equals")["head"] == 1
    kinds = [[part["type"] for part in call.body["messages"][0]["content"]] for call in model.calls]
    assert [each.count("image") for each in kinds] == [1] * calls
    assert not any(URL in json.dumps(call.body) for call in model.calls)
