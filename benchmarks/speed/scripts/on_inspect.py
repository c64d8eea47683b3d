"""The work on Inspect AI."""

import json
import sys

import inspect_ai
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.model import GenerateConfig, ModelOutput, get_model
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, includes, match, scorer
from inspect_ai.solver import solver

settings = json.loads(sys.argv[1])


@solver
def echo():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("echo", state.input_text)
        return state

    return solve


@scorer(metrics=[accuracy()])
def rubric(judge):
    """In place of model_graded_qa, whose prompts hold a random nonce and so never come from the cache."""

    async def score(state, target):
        reply = await judge.generate(f"{settings['rubric']}\n\n{state.output.completion}")
        ruling = json.loads(reply.completion)
        return Score(value=CORRECT if ruling["pass"] else INCORRECT, explanation=ruling["reason"])

    return score


if settings["judged"]:
    config = GenerateConfig(max_connections=settings["at_once"], max_tokens=1024, cache=True)
    scorers = [rubric(get_model(f"anthropic/{settings['model']}", config=config, streaming=False))]
else:
    scorers = [match("exact"), includes()]

task = inspect_ai.Task(json_dataset("cases.jsonl", FieldSpec(target="expected")), solver=echo(), scorer=scorers)
inspect_ai.eval(task, model="none", display="none", log_dir="out", log_realtime=False, max_samples=settings["at_once"])
