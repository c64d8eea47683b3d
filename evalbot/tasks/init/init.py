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
from evalbot.tasks.init.repository import Project
from evalbot.tasks.init.workflow import UNKNOWN_ACTION, action_named, installed_action, workflow

WORKFLOW = ".github/workflows/evalbot.yml"


@dataclass(frozen=True)
class Choices:
    python: str | None = None
    command: str | None = None
    prompt: str | None = None
    inputs: tuple[str, ...] = ()
    action: str | None = None

    @property
    def targets(self) -> int:
        return sum(each is not None for each in (self.python, self.command, self.prompt))


def init(folder: Path, wish: Choices, say: Callable[[str], None]) -> None:
    if wish.targets > 1:
        raise Invalid("Give one of --python, --command and --prompt.")
    if wish.inputs and not wish.targets:
        raise Invalid("--input needs a target. Add --python, --command or --prompt.")
    action = action_named(wish.action) if wish.action else installed_action() or UNKNOWN_ACTION
    repository = Project.around(folder)
    root, present = repository.root, default_suites(repository.root)
    draft = NewSuite(present[0].name, {}) if present and not wish.targets else _draft(repository, wish)
    home, files = f"evals/{draft.name}", {}
    if existing := suite_file(root / home):
        say(f"Left {existing.relative_to(root)} and its cases as they are.")
        draft.notes.clear()
    else:
        if "scorers" in draft.keys and not draft.files:
            suites.add_cases(draft, root, wish.inputs, say)
        files = {f"{home}/{name}": text for name, text in {"suite.yaml": draft.suite(), **draft.files}.items()}
    files[f"evals/{SCHEMA_FILE}"] = schema_text()

    toolchain = repository.toolchain()
    host = draft.host or (toolchain and f"the project has {toolchain}")
    path = _workflow_path(repository, action)
    files[path] = workflow(action, repository.default_branch(), bool(host), draft.secrets)
    state_folder(root)
    written = [name for name, text in files.items() if _create(root, name, text, say)]

    notes = list(draft.notes)
    if path in written and host:
        notes.append(f"The workflow uses the host action, since {host}.")
    if draft.secrets:
        notes.append(f"On GitHub, add {listing(draft.secrets)} to the repository's secrets.")
    if UNKNOWN_ACTION.partition("@")[0] in repository.text(path):
        notes.append(f"Before you push, replace OWNER in {path} with the GitHub account that evalbot comes from.")
    say("".join(f"\n{note}" for note in notes) + "\n" * bool(notes))
    if draft.ready:
        say("Commit, make a change for the worse, and `evalbot compare --base HEAD` fails. First, try the suite:")
    else:
        say(f"Fill in {home}/cases.yaml, then try the suite:")
    say(f"  evalbot run {draft.name}")


def _draft(repository: Project, wish: Choices) -> NewSuite:
    if wish.python is not None:
        return suites.for_function(repository, wish.python)
    if wish.command is not None:
        return suites.for_command(repository, wish.command)
    if wish.prompt is not None:
        return suites.for_prompt(repository, wish.prompt, wish.inputs)
    draft = tools.existing_tool(repository) or _guessed(repository)
    draft.notes += tools.unwrapped(repository)
    return draft


def _guessed(repository: Project) -> NewSuite:
    if found := guess.likeliest_function(repository):
        draft = suites.for_function(repository, str(repository.root / found))
    elif found := guess.likeliest_prompt(repository):
        draft = suites.for_prompt(repository, str(repository.root / found), ())
    else:
        return suites.sample()
    draft.notes.insert(0, f"{found} is a guess. For another target, give --python, --command or --prompt.")
    return draft


def _workflow_path(repository: Project, action: str) -> str:
    """The workflow that already runs evalbot, if there is one: a second would comment twice."""
    uses = re.compile(rf"uses:\s*(\S+/evalbot|{re.escape(action.partition('@')[0])})(/host)?@")
    workflows = (name for name in repository.files if name.startswith(".github/workflows/"))
    return next((name for name in workflows if uses.search(repository.text(name))), WORKFLOW)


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
