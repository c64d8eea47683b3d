"""The work on pydantic-evals."""

import json
import sys
from pathlib import Path

from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, EqualsExpected, LLMJudge
from pydantic_evals.reporting import EvaluationReportAdapter

settings = json.loads(sys.argv[1])


async def answer(text):
    return text


if settings["judged"]:
    from pydantic_ai.models.anthropic import AnthropicModel

    # Given a model's name, it would make a new client for each case. With no max_tokens, it would stream.
    model = AnthropicModel(settings["model"], settings={"max_tokens": 1024})
    evaluators = [LLMJudge(settings["rubric"], model=model)]
else:
    evaluators = [EqualsExpected(), Contains(settings["word"])]

with Path("cases.jsonl").open() as file:
    cases = [Case(name=c["id"], inputs=c["input"], expected_output=c["expected"]) for c in map(json.loads, file)]
dataset = Dataset(name="speed", cases=cases, evaluators=evaluators)
report = dataset.evaluate_sync(answer, max_concurrency=settings["at_once"], progress=False)
Path("out/results.json").write_bytes(EvaluationReportAdapter.dump_json(report))
