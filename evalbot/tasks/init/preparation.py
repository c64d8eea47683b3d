"""Sorts what a job does before its evals by who must do it now.

The workflow prepares the machine, once. What depends on a checkout has to be done for the base too, so the suite
does it: `setup` installs and builds, and `start` brings up services. What is not known to do so is left out.
"""

import json
import re
from dataclasses import dataclass, field

from evalbot.tasks.init import known
from evalbot.tasks.init.finding import Found
from evalbot.tasks.init.jobs import Step
from evalbot.tasks.init.known import is_idle, is_known, runs
from evalbot.tasks.init.project import Project
from evalbot.tasks.init.shell import Line

_UNNEEDED_ACTION = re.compile(
    r"actions/(cache|upload-artifact|download-artifact|github-script)|comment|paths-filter|changed-files|slack|status",
    re.IGNORECASE,
)
_CHECK = re.compile(
    r"\b(pytest|vitest|jest|ruff|mypy|eslint|pre-commit)\b|^(p?npm|yarn|make|just)( run)? (test|lint|type-?check)"
)
_OTHER_EVENTS = re.compile(
    r"github\.ref(_name)? *==|\(github\.ref\b|event_name *(!= *'pull_request|== *'(?!pull_request))"
)


@dataclass
class Preparation:
    steps: list[Step] = field(default_factory=list)
    setup: list[Line] = field(default_factory=list)
    start: list[Line] = field(default_factory=list)
    stop: list[Line] = field(default_factory=list)
    command: list[Line] = field(default_factory=list)
    """What the evals' own step runs before them."""
    left_out: list[str] = field(default_factory=list)
    """What is not known, or was kept from the job's pull requests. A suite runs for each, and on a laptop."""
    conditions: list[str] = field(default_factory=list)
    """Each `if` of a step whose lines the suite always runs."""


def prepared(project: Project, found: Found) -> Preparation:
    done, earlier = Preparation(), found.job.steps[: found.index]
    unneeded = [each for each in earlier if each.actions and all(map(_UNNEEDED_ACTION.search, each.actions))]
    unneeded = [each for each in unneeded if not each.lines]
    for index, each in enumerate(earlier):
        if each in unneeded or _only_serves(each, unneeded):
            continue
        if found.job.on_pull_requests and _is_for_other_events(each):
            done.left_out.append(_name(each))
        elif "GITHUB_OUTPUT" in _text(each) and not each.actions and not any(map(_serves, each.lines)):
            later = found.job.steps[index + 1 : found.index + 1]
            _add_to_workflow(done, project, each, needed=_is_read(each, later))
        elif _is_for_machine(each):
            _add_to_workflow(done, project, each, needed=True)
        elif "failure()" not in str(each.keys.get("if")):
            for line in _copied(done, project, each.lines):
                serving = done.start or found.job.keys.get("services") or "GITHUB_ENV" in line.text or _serves(line)
                (done.start if serving and not _installs(line) else done.setup).append(line)
                done.conditions += [str(each.keys["if"])] if "if" in each.keys and not _installs(line) else []
    for line in _copied(done, project, found.before):
        if runs(known.MACHINE, line) or "GITHUB_PATH" in line.text:
            done.steps.append(Step({"run": line.text}, [line], []))
        else:
            (done.setup if _installs(line) else done.start if _serves(line) else done.command).append(line)
    later_lines = [line for each in found.job.steps[found.index :] for line in each.lines]
    own_stop = [line for line in later_lines if done.start and runs(known.ENDS_SERVICE, line)]
    own_stop = [line for line in own_stop if is_known(project, line)]
    done.stop = own_stop or [stop for line in reversed(done.start) for stop in _stops(line)]
    return done


def _copied(done: Preparation, project: Project, lines: list[Line]) -> list[Line]:
    """Those that are needed and known. The others that may be needed are noted as left out."""
    needed = list(filter(_is_needed, lines))
    done.left_out += [line.text for line in needed if not is_known(project, line)]
    return [line for line in needed if is_known(project, line)]


def _add_to_workflow(done: Preparation, project: Project, step: Step, needed: bool) -> None:
    """A step is copied whole or not at all. What it installs in the checkout goes to `setup` in either case."""
    copied = [line for line in step.lines if is_known(project, line)]
    done.setup += filter(_installs, copied)
    if step.is_parsed and copied == step.lines and all(map(known.ACTION.fullmatch, step.actions)):
        done.steps += [step] if needed else []
    else:
        done.left_out.append(_name(step))


def _is_read(step: Step, later: list[Step]) -> bool:
    """Whether a later step uses one of its outputs."""
    used = [[other.keys.get(key) for key in ("run", "with", "env")] for other in later]
    return f"steps.{step.keys.get('id')}." in json.dumps(used)


def _name(step: Step) -> str:
    return str(step.keys.get("name") or step.keys.get("uses") or step.keys.get("run")).strip()


def _text(step: Step) -> str:
    return "\n".join(line.text for line in step.lines)


def _installs(line: Line) -> bool:
    return runs(known.INSTALL, line) and not runs(known.MACHINE, line)


def _serves(line: Line) -> bool:
    return runs(known.SERVICE, line) or line.text.endswith("&")


def _is_for_other_events(step: Step) -> bool:
    condition = str(step.keys.get("if"))
    return bool(_OTHER_EVENTS.search(condition)) and not re.search(r"\|\||!\s*[\w(]", condition)


def _is_needed(line: Line) -> bool:
    """Not a message, a guard on a secret, another check, or a virtual environment, which `setup` has already."""
    if re.search(r"GITHUB_(STEP_SUMMARY|OUTPUT)", line.text) or runs(known.OWN_VENV, line):
        return False
    if is_idle(line):
        return bool(re.search(r"(?<![\d&])> *[^&\s]|^set [-+]a", line.text))
    return _installs(line) or not any(_CHECK.search(" ".join(words)) for words in line.commands)


def _is_for_machine(step: Step) -> bool:
    only_sets = "GITHUB_ENV" in _text(step) and all(map(is_idle, step.lines))
    return (
        bool(step.actions)
        or only_sets
        or not step.is_parsed
        or "GITHUB_PATH" in _text(step)
        or any(runs(known.MACHINE, line) for line in step.lines)
    )


def _only_serves(step: Step, unneeded: list[Step]) -> bool:
    """Whether it only sets variables for a step that is left out, such as the path of a cache."""
    names = re.findall(r"(\w+)=.*GITHUB_ENV", _text(step)) if all(map(is_idle, step.lines)) else []
    return bool(names) and all(f"env.{name}" in json.dumps([each.keys for each in unneeded]) for name in names)


def _stops(line: Line) -> list[Line]:
    forms = {
        r"(docker[ -]compose\b.*?) up\b.*": r"\1 down --volumes",
        r"((?:npx )?supabase) start.*": r"\1 stop --no-backup",
        r"docker run\b.* --name[ =](\S+).*": r"docker rm --force \1",
    }
    found = ((re.fullmatch(start, " ".join(words)), stop) for words in line.commands for start, stop in forms.items())
    return [line.running(*match.expand(stop).split()) for match, stop in found if match]
