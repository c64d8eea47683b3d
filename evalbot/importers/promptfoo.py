"""promptfoo's JSON output: one row for each test, prompt and provider."""

import re
from collections import defaultdict
from typing import Any

from evalbot.files import limits
from evalbot.files.values import as_text
from evalbot.importers.samples import Sample, Samples, category, grader_failed, number, usage
from evalbot.records import PASS, Case, Row

_CRASH = re.compile(
    r"Custom function threw error|(Python|Ruby) code execution failed|API (call )?error|Could not extract JSON"
)
_FILE_LABEL = re.compile(r"(?:file://)?(\S+\.\w{1,8}(?::[\w.]+)?)(?:: |$)")
_ROW_NUMBER = re.compile(r"Row #\d+")
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_ERROR = 2


def matches(data: dict[str, Any]) -> bool:
    body = _body(data)
    return isinstance(body.get("results"), list) and ("stats" in body or "prompts" in body)


def read(data: dict[str, Any]) -> Samples:
    body = _body(data)
    results = sorted(body["results"], key=lambda result: (result.get("testIdx", 0), result.get("promptIdx", 0)))
    labels = _variants(results, body.get("prompts") or [])
    reading = Samples("promptfoo", [_sample(result, labels[_column(result)]) for result in results])
    reading.directions = dict.fromkeys(["score", *(name for each in results for name in _deciding(each))], "higher")
    prompts = [[prompt.get("raw"), prompt.get("provider")] for prompt in body.get("prompts") or ()]
    reading.tested = as_text([prompts, (data.get("config") or {}).get("providers")])
    stats = body.get("stats") or {}
    if (total := sum(stats.get(key) or 0 for key in ("successes", "failures", "errors"))) > len(results):
        reading.incomplete = f"promptfoo counted {total:,} results, but the file has {len(results):,}."
    return reading


def _deciding(result: dict[str, Any]) -> list[str]:
    """The metrics of the assertions that count toward a test's score, in which more is always better."""
    assertions = map(_assertion, (result.get("gradingResult") or {}).get("componentResults") or ())
    return [_metric(each, result.get("vars") or {}) for each in assertions if each.get("weight") != 0]


def _body(data: dict[str, Any]) -> dict[str, Any]:
    inner = data.get("results")
    return inner if isinstance(inner, dict) else data


def _column(result: dict[str, Any]) -> tuple[int, str, str]:
    provider = result.get("provider") or {}
    name = provider.get("label") or provider.get("id") or ""
    return result.get("promptIdx", 0), name, (result.get("prompt") or {}).get("label") or ""


def _variants(results: list[dict[str, Any]], prompts: list[dict[str, Any]]) -> dict[tuple[int, str, str], str]:
    """Labels that survive an edit of a prompt, whose own label is by default its text."""
    columns = sorted({_column(result) for result in results})
    texts = list(dict.fromkeys([*(prompt.get("label") or "" for prompt in prompts), *(c[2] for c in columns)]))
    raw = {prompt.get("label"): prompt.get("raw") for prompt in prompts}
    names: dict[str, str] = {}
    for position, text in enumerate(texts, 1):
        file = _FILE_LABEL.match(text)
        own = text if raw.get(text) and raw[text] not in text and "{{" not in text else ""
        names[text] = _unused((file[1] if file else own) or f"prompt {position}", list(names.values()))
    several = len({provider for _, provider, _ in columns}) > 1
    labels: dict[tuple[int, str, str], str] = {}
    for column in columns:
        _, provider, text = column
        parts = [provider] if several else []
        if len(texts) > 1:
            parts.append(names[text])
        labels[column] = _unused(" / ".join(parts) or provider, list(labels.values()))
    return labels


def _unused(name: str, taken: list[str]) -> str:
    return next(n for n in [name, *(f"{name} ({i + 2})" for i in range(len(taken)))] if n not in taken)


def _case(test: dict[str, Any], variables: dict[str, Any], asserts: list[Any]) -> Case:
    name = as_text(test.get("description") or "")
    return Case(
        "" if _ROW_NUMBER.fullmatch(name) else name,
        {key: value for key, value in variables.items() if not key.startswith("__") and key != "_conversation"},
        # A grader's `provider` can hold its key.
        [_without_provider(each) for each in asserts] or None,
        category(test.get("metadata")),
        extra={"threshold": test["threshold"]} if test.get("threshold") is not None else {},
    )


def _sample(result: dict[str, Any], variant: str) -> Sample:
    test = result.get("testCase") or {}
    response = result.get("response") or {}
    variables = test.get("vars") or result.get("vars") or {}
    asserts = test.get("assert") or []
    case = _case(test, variables, asserts)
    tokens = response.get("tokenUsage") or {}
    row = Row("", variant, output=response.get("output"), seconds=(result.get("latencyMs") or 0) / 1000)
    row.usage = usage(tokens.get("prompt"), tokens.get("completion"), result.get("cost"))
    grading = result.get("gradingResult")
    if result.get("failureReason") == _ERROR or not (grading or result["success"]):
        row.error = as_text(result.get("error") or response.get("error") or "The provider gave no output.")
        row.fault = row.output is not None and not response.get("error")
        if not row.fault:
            stakes = _stakes(asserts, variables)
            row.lost = (PASS, "score", *stakes)
            for metric in stakes.keys() - {PASS, "score"}:
                _weigh(row, metric, stakes[metric])
    elif grading and (asserts or grading.get("componentResults") or grading.get("reason") != "No assertions"):
        _grade(row, result, variables, weighed="threshold" in case.extra)
    return Sample(case, row)


def _without_provider(assertion: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in assertion.items() if key not in ("provider", "config")}
    return kept | ({"assert": [_without_provider(each) for each in kept["assert"]]} if "assert" in kept else {})


def _grade(row: Row, result: dict[str, Any], variables: dict[str, Any], weighed: bool) -> None:
    grading = result["gradingResult"]
    parts = grading.get("componentResults") or []
    crashed = [part for part in parts if _crashed(part)]
    if crashed:
        grader_failed(row, _assertion(crashed[0]).get("type", PASS), crashed[0].get("reason"))
    if all(_assertion(part).get("weight") == 0 for part in crashed):  # these have no say in the verdict
        given = {PASS: bool(result["success"]), "score": result.get("score")}
        row.scores = {name: score for name, value in given.items() if (score := number(value)) is not None}
        row.notes = {PASS: as_text(grading["reason"])} if grading.get("reason") else None
    elif not (weighed or result["success"]) and any(not (part["pass"] or _crashed(part)) for part in parts):
        row.scores[PASS] = 0.0  # another assertion's failure settles it, whatever the crashed one would have said
    for name, (score, weight) in _named_scores(result, variables).items():
        if name not in (PASS, "score"):
            row.scores[name] = score
            _weigh(row, name, weight)
    tokens = grading.get("tokensUsed") or {}
    row.judging = usage(tokens.get("prompt"), tokens.get("completion"), None)


def _named_scores(result: dict[str, Any], variables: dict[str, Any]) -> dict[str, tuple[float, float]]:
    """By `metric`: its score in this test, and the test's weight in promptfoo's total. A crash leaves it out.

    A file that states `namedScoreWeights` has weighted means. An older one has plain sums, whatever the weights.
    """
    grading = result["gradingResult"]
    parts = grading.get("componentResults") or []
    weights = grading.get("namedScoreWeights") or {}
    named = defaultdict(list)
    for part in parts:
        named[_metric(_assertion(part), variables)].append(part)
    found = {}
    for name in filter(None, dict.fromkeys([*(result.get("namedScores") or {}), *named])):
        if any(_crashed(each) for part in named[name] for each in (part, *(part.get("componentResults") or ()))):
            continue
        scores = [score for part in named[name] if (score := number(part.get("score"))) is not None]
        stated = number((result.get("namedScores") or {}).get(name))
        weight = number(weights.get(name))
        if scores and weight is None:
            found[name] = sum(scores) / len(scores), float(len(scores))
        elif stated is not None:
            found[name] = stated, weight or 1.0
    return found


def _stakes(asserts: list[dict[str, Any]], variables: dict[str, Any]) -> dict[str, float]:
    """By `metric`, the weight that a test's assertions give it. In a metric, promptfoo counts a weight of 0 as 1."""
    stakes: defaultdict[str, float] = defaultdict(float)
    for assertion in asserts:
        inner = _stakes(assertion.get("assert") or [], variables)
        for name, weight in (inner | {_metric(assertion, variables): 1.0}).items():
            if name:
                stakes[name] += weight * (number(assertion.get("weight")) or 1.0)
    return stakes


def _weigh(row: Row, name: str, weight: float) -> None:
    if not 0 < weight <= limits.SCORE:
        raise ValueError(f"`{name}` has the weight {weight:g}")
    if weight != 1:
        row.weights = {**(row.weights or {}), name: weight}


def _assertion(part: dict[str, Any]) -> dict[str, Any]:
    return part.get("assertion") or (part.get("metadata") or {}).get("assertionSet") or {}


def _metric(assertion: dict[str, Any], variables: dict[str, Any]) -> str:
    """Empty if it has none, or a template that is more than `{{name}}`."""
    name = _VARIABLE.sub(lambda found: as_text(variables.get(found[1], found[0])), assertion.get("metric") or "")
    return "" if "{{" in name else name


def _crashed(part: dict[str, Any]) -> bool:
    """promptfoo lets an assertion with a weight of 0 pass, even if it crashed."""
    flagged = (part.get("metadata") or {}).get("graderError")
    failed = not part["pass"] or (_assertion(part).get("weight") == 0 and not part.get("score"))
    return failed and bool(flagged or _CRASH.match(part.get("reason") or ""))
