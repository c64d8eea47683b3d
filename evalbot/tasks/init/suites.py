"""A first suite for each kind of target."""

import json
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, meta

from evalbot.errors import Invalid, Unmeasured, counted
from evalbot.llm.spec import DEFAULT_MODEL
from evalbot.options import function_files
from evalbot.tasks.init.draft import NewSuite, cases_file, chained, slug
from evalbot.tasks.init.project import Project
from evalbot.tasks.init.recording import REPEATS, SECONDS, record
from evalbot.templating import shipped

STARTER_INPUTS = (
    "Hello! What can you help me with?",
    "How long does a refund take?",
    "I forgot my password and cannot log in.",
    "This is terrible, I want to cancel my order.",
    "What is 12 times 3?",
)
_IN_CONTAINER = re.compile(r"python[\d.]*|bash|sh|cat|.*\.(py|sh)")


def for_function(project: Project, reference: str) -> NewSuite:
    location, _, name = reference.rpartition(":")
    if not location or not all(part.isidentifier() for part in name.split(".")):
        raise Invalid(f"--python {reference}: give FILE:FUNCTION, such as `app/main.py:answer`.")
    if location.endswith(".py"):
        reference = f"{_in_checkout(project, location)}:{name}"
    keys = {"target": {"python": reference}, "scorers": ["equals"], "setup": project.python_setup()}
    return NewSuite(slug(name) or "app", keys, secrets=project.keys(function_files(reference)))


def for_command(project: Project, line: str) -> NewSuite:
    try:
        words = [word for word in shlex.split(line) if not re.match(r"\w+=", word)]
    except ValueError:
        words = []
    if not words:
        raise Invalid("--command: give a whole shell line, such as `node answer.js`.")
    setup = chained(project.python_setup(), project.node_setup())
    keys = {"target": {"command": line}, "scorers": ["equals"], "setup": setup}
    host = None if _IN_CONTAINER.fullmatch(words[0]) else f"the container may lack `{words[0]}`"
    files = [word for word in words if word.removeprefix("./") in project.files]
    return NewSuite("app", keys, secrets=project.keys(files), host=host)


def for_prompt(project: Project, file: str, inputs: Sequence[str]) -> NewSuite:
    """Its cases need no `expected`, so no model is called and nothing is spent."""
    file = _in_checkout(project, file)
    try:
        names = sorted(meta.find_undeclared_variables(Environment().parse(project.text(file))))
    except TemplateSyntaxError as error:
        raise Invalid(f"{file}:{error.lineno}: this is not a Jinja template: {error.message}") from None
    plain = names in ([], ["input"])
    cases = [
        {"id": case, "input": value if plain or isinstance(value, dict) else dict.fromkeys(names, value)}
        for case, value in _by_id(inputs).items()
    ]
    name = slug(Path(file).stem) or "prompt"
    draft = NewSuite(name, {}, cases_file("Replace these with what your users ask.", cases), ["ANTHROPIC_API_KEY"])
    target = {"prompt": file}
    if not names:
        target = {"prompt": f"evals/{name}/input.j2", "system": file}
        draft.files["input.j2"] = "{{ input }}\n"
        draft.notes.append(f"{file} has no `{{{{ variable }}}}`, so it is the system prompt.")
    elif len(names) > 1 and not inputs:
        draft.notes.append("Each of the prompt's variables has the same starter text. Give them real values.")
    draft.keys = {"target": {**target, "model": DEFAULT_MODEL}, "scorers": ["relevance"], "budget": {"usd": 1}}
    draft.notes.append("A model answers and judges, so a run needs ANTHROPIC_API_KEY.")
    return draft


def sample() -> NewSuite:
    files = {name: shipped(f"templates/init/{name}").read_text(encoding="utf-8") for name in ("app.py", "cases.yaml")}
    keys = {"target": {"python": "evals/sample/app.py:answer"}, "scorers": ["contains"]}
    note = (
        "Found nothing to measure, so this is a sample app. For your own, give --python, --command or --prompt; "
        "to wrap tests or a script that you have, see docs/existing-tool.md in evalbot's manual."
    )
    return NewSuite("sample", keys, files, notes=[note])


def add_cases(draft: NewSuite, root: Path, inputs: Sequence[str], say: Callable[[str], None]) -> None:
    """Cases that expect today's answers, or else cases to fill in, which no run can pass as they are."""
    by_id, [called] = _by_id(inputs), draft.keys["target"].values()
    say(f"Calling `{called}` {REPEATS} times on each of {counted(len(by_id), 'input')}, for up to {SECONDS} s a call.")
    try:
        recording = record(root, draft.keys["target"], by_id)
    except Unmeasured as error:
        draft.ready = False
        draft.notes.append(f"It could not be called, so the cases have no `expected` yet: {error}")
        blank = [{"id": case, "input": value, "expected": None} for case, value in by_id.items()]
        draft.files = cases_file("Give each case a real input, and the answer that it should get.", blank)
        return
    cases = [{"id": case, "input": by_id[case], "expected": value} for case, value in recording.expected.items()]
    draft.files = cases_file("`expected` is what the target answered at first. Correct it, and add cases.", cases)
    draft.keys["scorers"] = recording.scorers
    draft.notes += ["The cases expect today's answers. Check that those are right.", *recording.notes]


def _by_id(inputs: Sequence[str]) -> dict[str, Any]:
    cases: dict[str, Any] = {}
    for number, text in enumerate(dict.fromkeys(inputs or STARTER_INPUTS), 1):
        case = slug(text) or "case"
        cases[f"{case}_{number}" if case in cases else case] = _value(text)
    return cases


def _value(text: str) -> Any:
    with suppress(ValueError):
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
    return text


def _in_checkout(project: Project, name: str) -> str:
    """A file that was named from the current folder or from the root, as a path from the root."""
    for path in (Path(name).resolve(), (project.root / name).resolve()):
        if path.is_file() and path.is_relative_to(project.root):
            return path.relative_to(project.root).as_posix()
    raise Invalid(f"There is no file `{name}` in this repository. Check the path.")
