"""Chooses what to measure, and writes the files that are not there yet."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evalbot.errors import Invalid, listing
from evalbot.files.state import state_folder
from evalbot.suite.folders import default_suites, suite_file
from evalbot.suite.json_schema import schema_text
from evalbot.tasks.init import guess, suites, tools
from evalbot.tasks.init.draft import SCHEMA_FILE, NewSuite
from evalbot.tasks.init.project import Project
from evalbot.tasks.init.workflow import UNKNOWN_ACTION, action_named, installed_action, workflow

WORKFLOW = ".github/workflows/evalbot.yml"


@dataclass(frozen=True)
class Choices:
    python: str | None = None
    command: str | None = None
    prompt: str | None = None
    inputs: tuple[str, ...] = ()
    action: str | None = None


def init(folder: Path, choices: Choices, say: Callable[[str], None]) -> None:
    targets = sum(each is not None for each in (choices.python, choices.command, choices.prompt))
    if targets > 1:
        raise Invalid("Give one of --python, --command and --prompt.")
    if choices.inputs and not targets:
        raise Invalid("--input needs a target. Add --python, --command or --prompt.")
    action = action_named(choices.action) if choices.action else installed_action() or UNKNOWN_ACTION
    project = Project.around(folder)
    root, present = project.root, default_suites(project.root)
    draft = NewSuite(present[0].name, {}) if present and not targets else _draft(project, choices)
    home, files = f"evals/{draft.name}", {}
    if existing := suite_file(root / home):
        say(f"Left {existing.relative_to(root)} and its cases as they are.")
        draft.notes.clear()
    else:
        if "scorers" in draft.keys and not draft.files:
            suites.add_cases(draft, root, choices.inputs, say)
        files = {f"{home}/{name}": text for name, text in {"suite.yaml": draft.suite(), **draft.files}.items()}
    files[f"evals/{SCHEMA_FILE}"] = schema_text()

    toolchain = project.toolchain()
    host = draft.host or (toolchain and f"the project has {toolchain}")
    path = _workflow_path(project, action)
    files[path] = workflow(action, project.default_branch(), bool(host), draft.secrets)
    state_folder(root)
    written = [name for name, text in files.items() if _create(root, name, text, say)]

    notes = list(draft.notes)
    if path in written and host:
        notes.append(f"The workflow uses the host action, since {host}.")
    if draft.secrets:
        notes.append(f"On GitHub, add {listing(draft.secrets)} to the repository's secrets.")
    if UNKNOWN_ACTION.partition("@")[0] in project.text(path):
        notes.append(f"Before you push, replace OWNER in {path} with the GitHub account that evalbot comes from.")
    say("".join(f"\n{note}" for note in notes) + "\n" * bool(notes))
    if draft.ready:
        say("Commit, make a change for the worse, and `evalbot compare --base HEAD` fails. First, try the suite:")
    else:
        say(f"Fill in {home}/cases.yaml, then try the suite:")
    say(f"  evalbot run {draft.name}")


def _draft(project: Project, choices: Choices) -> NewSuite:
    if choices.python is not None:
        return suites.for_function(project, choices.python)
    if choices.command is not None:
        return suites.for_command(project, choices.command)
    if choices.prompt is not None:
        return suites.for_prompt(project, choices.prompt, choices.inputs)
    draft = tools.existing_tool(project) or _guessed(project)
    draft.notes += tools.unwrapped(project)
    return draft


def _guessed(project: Project) -> NewSuite:
    if found := guess.likeliest_function(project):
        draft = suites.for_function(project, str(project.root / found))
    elif found := guess.likeliest_prompt(project):
        draft = suites.for_prompt(project, str(project.root / found), ())
    else:
        return suites.sample()
    draft.notes.insert(0, f"{found} is a guess. For another target, give --python, --command or --prompt.")
    return draft


def _workflow_path(project: Project, action: str) -> str:
    """The workflow that already runs evalbot, if there is one: a second would comment twice."""
    uses = re.compile(rf"uses:\s*(\S+/evalbot|{re.escape(action.partition('@')[0])})(/host)?@")
    workflows = (name for name in project.files if name.startswith(".github/workflows/"))
    return next((name for name in workflows if uses.search(project.text(name))), WORKFLOW)


def _create(root: Path, name: str, text: str, say: Callable[[str], None]) -> bool:
    path = root / name
    if os.path.lexists(path):
        say(f"Left {name} as it is.")
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    say(f"Wrote {name}")
    return True
