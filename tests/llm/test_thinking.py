import json
import random

import pytest

from evalbot.llm import asking
from evalbot.llm.thinking import answer_in
from tests.llm.support import OPENAI, ask, in_turn, question

THINKING = [
    "<think>Lisbon? No.</think>",
    "\n<think>\nLisbon?\n</think>\n\n",
    "<THINKING> Lisbon? </THINKING> ",
    "<think></think><think>Lisbon?</think>\n",
    "Lisbon? No.\n</think>\n\n",
    "Lisbon? No.</think>",
    "Lisbon? No. </think>\n",
    "</think>\n",
    "[THINK]Lisbon?[/THINK]",
    "<|channel|>analysis<|message|>Lisbon?<|end|><|start|>assistant<|channel|>final<|message|>",
]
ANSWERS = [
    " Porto ",
    "Models write <think>first</think>\nand then answer.",
    "<think> is a tag that ends at </think>.",
    "End it with </think> and go on.",
    "End it with `</think>`.",
    "```\nHm.\n</think>\nYes\n```",
    '{"explanation": "It leaks Hm.</think>Yes", "score": 1}',
    "<thinker>Rodin</thinker>",
]


@pytest.mark.parametrize("answer", ANSWERS)
def test_only_leading_thinking_is_left_out(answer):
    assert answer_in(answer) == answer
    assert {answer_in(thinking + answer) for thinking in THINKING} == {answer.lstrip()}


def test_what_is_left_is_always_the_end_of_the_reply():
    rng, parts = random.Random(1), ["<think>", "</think>", "<thınk>", "<THİNK>", "<ſeed:think>", "\n", " ", "`", "a"]
    for _ in range(3000):
        reply = "".join(rng.choices(parts, k=rng.randrange(7)))
        try:
            assert reply.endswith(answer_in(reply))
        except ValueError as error:
            assert "all thinking" in str(error) and "think>" in reply


@pytest.mark.parametrize("reply", ["<think>Lisbon, or", "<think>Lisbon.</think>\n"])
def test_thinking_with_no_answer_is_an_error(model, tmp_path, reply):
    model.answer = lambda call: reply
    answer, _ = ask(tmp_path, spec=OPENAI)
    assert (answer.value, answer.fault, "all thinking" in answer.error) == (None, False, True)


def test_a_ruling_is_read_after_the_thinking(model, tmp_path):
    model.answer = lambda call: '<think>{"score": 1}?</think>{"score": 5}'
    assert ask(tmp_path, question(read=json.loads), OPENAI)[0].value == {"score": 5}


def test_a_reply_that_was_cached_with_its_thinking_loses_it(model, tmp_path, monkeypatch):
    model.answer = in_turn("<think>Lisbon?</think>Porto", "Faro")
    with monkeypatch.context() as patch:
        patch.setattr(asking, "answer_in", str)
        assert "Lisbon" in ask(tmp_path, spec=OPENAI)[0].value
    assert ask(tmp_path, spec=OPENAI)[0].value == "Porto"
