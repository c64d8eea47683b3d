import json

import pytest

from evalbot.errors import Unmeasured
from evalbot.llm.base import Prompt, PromptTurn, Question
from evalbot.llm.replies import key_of
from evalbot.llm.spec import ModelSpec
from evalbot.llm.tokens import likely_tokens, worst_case_tokens
from tests.llm.support import CLAUDE, OPENAI, ask

CHAT = Prompt(
    "And now?", "Be brief.", earlier=(PromptTurn("user", "I am Ann."), PromptTurn("assistant", "Hello, Ann."))
)
EARLIER = [{"role": "user", "content": "I am Ann."}, {"role": "assistant", "content": "Hello, Ann."}]


@pytest.mark.parametrize("spec", [CLAUDE, OPENAI], ids=["anthropic", "openai"])
def test_earlier_turns_are_sent_as_messages(model, tmp_path, spec):
    ask(tmp_path, Question(CHAT, str), spec)
    [call] = model.calls
    assert call.system == "Be brief."
    assert call.body["messages"][call.openai :] == [*EARLIER, {"role": "user", "content": "And now?"}]


def test_earlier_turns_count_in_the_key_and_the_estimates():
    alone, other = CHAT._replace(earlier=()), CHAT._replace(earlier=CHAT.earlier[::-1])
    assert len({key_of(CLAUDE, None, Question(prompt, str)) for prompt in (CHAT, alone, other)}) == 3
    assert likely_tokens(CHAT, 10).input > likely_tokens(alone, 10).input
    assert worst_case_tokens(CHAT, 10).input > worst_case_tokens(alone, 10).input


def test_a_function_gets_earlier_turns_only_where_there_are_some(tmp_path):
    (tmp_path / "own.py").write_text(
        "import json\n"
        "def single(prompt, *, system, schema, settings): return prompt\n"
        "def chat(prompt, *, system, schema, settings, earlier=()): return json.dumps(earlier)\n"
    )
    single, chat = (ModelSpec(function=f"own.py:{name}") for name in ("single", "chat"))
    assert ask(tmp_path, "Hi", single)[0].value == "Hi"
    assert ask(tmp_path, Question(CHAT, json.loads), chat)[0].value == EARLIER
    with pytest.raises(Unmeasured, match=r"Add the parameter `earlier=\(\)`"):
        ask(tmp_path, Question(CHAT, str), single)
