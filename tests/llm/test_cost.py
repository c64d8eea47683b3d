import random
import threading

import pytest

from evalbot.errors import Unmeasured
from evalbot.llm.base import OverBudget
from evalbot.llm.spec import ModelSpec
from evalbot.llm.usage import read_tokens
from evalbot.records import Usage
from tests.llm.support import OPENAI, ask_all, gateway, in_turn, question
from tests.support.fake_model import Said, fault

SHORT = ModelSpec(provider="openai", model="small", max_tokens=100)
A_CENT_A_TOKEN_OUT = {"small": {"input": 0, "output": 10_000}}


def test_calls_at_once_stop_at_the_limit_and_the_next_run_goes_on(model, tmp_path):
    prompts = list(map(str, range(30)))
    with pytest.raises(OverBudget, match=r"20 calls is used up: 20 made.*`budget.calls`"):
        ask_all(gateway(tmp_path, {"calls": 20}), tmp_path, prompts, at_once=16)
    assert len(model.calls) == 20
    assert all(answer.value for answer in ask_all(gateway(tmp_path, {"calls": 10}), tmp_path, prompts, at_once=16))
    assert len(model.calls) == 30


@pytest.mark.parametrize("seed", range(4))
def test_dollars_are_never_exceeded_and_nearly_used(model, tmp_path, seed):
    lengths = random.Random(seed).choices([1, 30, 100], k=60)
    model.answer = lambda call: Said("Yes", output_tokens=lengths[int(call.prompt)])
    gate = gateway(tmp_path, {"usd": 7.5}, A_CENT_A_TOKEN_OUT)
    with pytest.raises(OverBudget, match=r"\$7.50 allows no more: \$\d\.\d\d is spent.*could cost \$1.00"):
        ask_all(gate, tmp_path, map(str, range(60)), SHORT, at_once=32)
    assert gate.spent.usd == pytest.approx(sum(lengths[int(call.prompt)] for call in model.calls) / 100)
    assert 6.5 < gate.spent.usd <= 7.5 + 1e-9


def test_calls_whose_worst_cases_do_not_fit_together_take_turns(model, tmp_path):
    model.answer = lambda call: Said("Yes", output_tokens=1)
    gate = gateway(tmp_path, {"usd": 1.5}, A_CENT_A_TOKEN_OUT)
    assert all(answer.value for answer in ask_all(gate, tmp_path, map(str, range(20)), SHORT, at_once=20))


def test_unreadable_replies_count_and_rate_limits_do_not(model, tmp_path):
    model.answer = in_turn(fault(429), fault(500), "prose")
    with pytest.raises(OverBudget):
        ask_all(gateway(tmp_path, {"calls": 2}), tmp_path, [question(read=int, attempts=3)])
    assert len(model.calls) == 4


def test_a_call_that_timed_out_may_have_been_charged(model, tmp_path):
    over = threading.Event()
    model.answer = lambda call: str(over.wait(30))
    gate = gateway(tmp_path, {"usd": 2.5}, A_CENT_A_TOKEN_OUT)
    with pytest.raises(OverBudget, match=r"\$2.00 is spent"):
        ask_all(gate, tmp_path, ["Hi"], SHORT, timeout=0.05)
    over.set()


def test_dollars_need_a_price(tmp_path):
    with pytest.raises(Unmeasured, match="`small` has no known price"):
        gateway(tmp_path, {"usd": 1}).check(OPENAI)
    gateway(tmp_path, {"calls": 1}).check(OPENAI)
    gateway(tmp_path, {"usd": 1}, A_CENT_A_TOKEN_OUT).check(OPENAI)


@pytest.mark.parametrize(
    ("output", "usage"),
    [
        ({"usage": {"input_tokens": 5, "output_tokens": 2}}, Usage(1, 5, 2, None)),
        ({"usage": {"prompt_tokens": 5, "completion_tokens": 2, "cost": 0.5}}, Usage(1, 5, 2, 0.5)),
        ({"usage": {"usd": 0.25}}, Usage(1, 0, 0, 0.25)),
        ({"usage": {"output_tokens": 2, "model": "small", "usd": -1}}, Usage(1, 0, 2, 0.02)),
        (
            {
                "model": "claude-haiku-4-5",
                "usage": {"prompt_tokens": 30, "prompt_tokens_details": {"cached_tokens": 20}},
            },
            Usage(1, 30, 0, pytest.approx(12e-6)),
        ),
        ({"usage": "twice a day"}, None),
        ({"usage": {"dose": 2}}, None),
        ("usage", None),
    ],
)
def test_a_target_reports_its_own_usage(tmp_path, output, usage):
    gate = gateway(tmp_path, prices=A_CENT_A_TOKEN_OUT)
    assert gate.reported(output) == usage
    assert gate.spent == (usage or Usage())


def test_junk_never_lowers_what_is_spent(tmp_path):
    junk = [-5, float("nan"), float("inf"), 10**400, True, "7", None, [], {"cached_tokens": 99}, 3, 0.5, "small"]
    keys = [
        "input_tokens",
        "completion_tokens",
        "usd",
        "cost",
        "model",
        "prompt_tokens_details",
        "cache_read_input_tokens",
    ]
    rng, gate = random.Random(1), gateway(tmp_path, prices=A_CENT_A_TOKEN_OUT)
    for _ in range(2000):
        usage = gate.reported({"usage": {key: rng.choice(junk) for key in rng.sample(keys, 4)}}) or Usage()
        assert all(0 <= amount < 100 for amount in (usage.input_tokens, usage.output_tokens, usage.usd or 0))


def test_room_for_a_targets_own_calls(tmp_path):
    each = Usage(1, usd=0.1)
    assert gateway(tmp_path).room(each) is None
    gate = gateway(tmp_path, {"usd": 0.3, "calls": 10})
    assert (gate.room(each), gate.room(Usage(1, usd=None)), gate.room(Usage())) == (3, 10, None)
    gate.reported({"usage": {"input_tokens": 1}})
    assert ["price is unknown" in warning for warning in gate.warnings] == [True]
    for _ in range(3):
        gate.reported({"usage": {"usd": 0.1}})
    with pytest.raises(OverBudget, match=r"\$0.30 is spent"):
        gate.room(each)


def test_a_server_that_reports_only_zeros_has_not_counted():
    zeros = {"prompt_tokens": 0, "completion_tokens": 0}
    assert [bool(read_tokens(usage)) for usage in (zeros, zeros | {"cost": 0}, {"prompt_tokens": 1})] == [
        False,
        True,
        True,
    ]
