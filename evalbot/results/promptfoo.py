"""promptfoo's JSON output: one row for each test, prompt and provider."""

import re
from collections import defaultdict
from typing import Any

from evalbot.files.values import as_text
from evalbot.records import Case, Row
from evalbot.results.answers import PASS, Answer, Reading, category, grader_failed, number, usage

_CRASH = re.compile(
    r"Custom function threw error|(Python|Ruby) code execution failed|API (call )?error|Could not extract JSON"
)
_FILE_LABEL = re.compile(r"(?:file://)?(\S+\.\w{1,8}(?::[\w.]+)?)(?:: |$)")
_ROW_NUMBER = re.compile(r"Row #\d+")
_ERROR = 2


def matches(data: dict[str, Any]) -> bool:
    body = _body(data)
    return isinstance(body.get("results"), list) and ("stats" in body or "prompts" in body)


def read(data: dict[str, Any]) -> Reading:
    body = _body(data)
    results = sorted(body["results"], key=lambda result: (result.get("testIdx", 0), result.get("promptIdx", 0)))
    labels = _variants(results, body.get("prompts") or [])
    reading = Reading("promptfoo", [_answer(result, labels[_column(result)]) for result in results])
    stats = body.get("stats") or {}
    if (total := sum(stats.get(key) or 0 for key in ("successes", "failures", "errors"))) > len(results):
        reading.incomplete = f"promptfoo counted {total:,} results, but the file has {len(results):,}."
    return reading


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
        parts = [column[1]] * several + [names[column[2]]] * (len(texts) > 1)
        labels[column] = _unused(" / ".join(parts) or column[1], list(labels.values()))
    return labels


def _unused(name: str, taken: list[str]) -> str:
    return next(n for n in [name, *(f"{name} ({i + 2})" for i in range(len(taken)))] if n not in taken)


def _answer(result: dict[str, Any], variant: str) -> Answer:
    test, response = result.get("testCase") or {}, result.get("response") or {}
    name = as_text(test.get("description") or "")
    variables = test.get("vars") or result.get("vars") or {}
    asserts = test.get("assert") or []
    case = Case(
        "" if _ROW_NUMBER.fullmatch(name) else name,
        {key: value for key, value in variables.items() if not key.startswith("__") and key != "_conversation"},
        # A grader's `provider` can hold its key.
        [_without_provider(each) for each in asserts] or None,
        category(test.get("metadata")),
        extra={"threshold": test["threshold"]} if test.get("threshold") is not None else {},
    )
    tokens = response.get("tokenUsage") or {}
    row = Row("", variant, output=response.get("output"), seconds=(result.get("latencyMs") or 0) / 1000)
    row.usage = usage(tokens.get("prompt"), tokens.get("completion"), result.get("cost"))
    grading = result.get("gradingResult")
    if result.get("failureReason") == _ERROR or not (grading or result["success"]):
        row.error = as_text(result.get("error") or response.get("error") or "The provider gave no output.")
        row.fault = row.output is not None and not response.get("error")
        if not row.fault:
            row.lost = (PASS, "score", *dict.fromkeys(each["metric"] for each in asserts if each.get("metric")))
    elif grading and (asserts or grading.get("componentResults") or grading.get("reason") != "No assertions"):
        _grade(row, result, grading, weighed="threshold" in case.extra)
    return Answer(case, row)


def _without_provider(assertion: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in assertion.items() if key not in ("provider", "config")}
    return kept | ({"assert": [_without_provider(each) for each in kept["assert"]]} if "assert" in kept else {})


def _grade(row: Row, result: dict[str, Any], grading: dict[str, Any], weighed: bool) -> None:
    parts = grading.get("componentResults") or []
    crashed = [part for part in parts if _crashed(part)]
    sound = [part for part in parts if not _crashed(part)]
    named: defaultdict[str, list[float]] = defaultdict(list)
    for part in sound:
        if (name := (part.get("assertion") or {}).get("metric")) and number(part.get("score")) is not None:
            named[name].append(part["score"])
    if crashed:
        grader_failed(row, (crashed[0].get("assertion") or {}).get("type", PASS), crashed[0].get("reason"))
        # Another assertion's failure settles the verdict, whatever the crashed one would have said.
        if not (weighed or result["success"]) and any(not part["pass"] for part in sound):
            row.scores[PASS] = 0.0
    else:
        # Some versions add up the assertions that share a name, so their own mean goes first.
        given = {**(result.get("namedScores") or {}), PASS: bool(result["success"]), "score": result.get("score")}
        row.scores = {name: v for name in (PASS, "score", *given) if (v := number(given[name])) is not None}
        row.notes = {PASS: as_text(grading["reason"])} if grading.get("reason") else None
    for name, scores in named.items():
        if name not in (PASS, "score") and "{{" not in name:
            row.scores[name] = sum(scores) / len(scores)
    tokens = grading.get("tokensUsed") or {}
    row.judging = usage(tokens.get("prompt"), tokens.get("completion"), None)


def _crashed(part: dict[str, Any]) -> bool:
    flagged = (part.get("metadata") or {}).get("graderError")
    return not part["pass"] and bool(flagged or _CRASH.match(part.get("reason") or ""))
