"""Sorts what a job does before its evals by who must do it now.

The workflow prepares the machine, once. What depends on a checkout has to be done for the base too, so the suite
does it: `setup` installs and builds, and `start` brings up services and fills them.
"""

import json
import re
from dataclasses import dataclass, field

from evalbot.tasks.init.finding import Found
from evalbot.tasks.init.jobs import Step
from evalbot.tasks.init.shell import Line, assigned

_UNNEEDED_ACTION = re.compile(
    r"actions/(cache|upload-artifact|download-artifact|github-script)|comment|paths-filter|changed-files|slack|status",
    re.IGNORECASE,
)
_MACHINE = re.compile(
    r"(sudo|apt|apt-get|brew|corepack|rustup|kind|k3d|minikube|helm|kubectl|gcloud|aws|az)\b|(ba)?sh( -s.*| -)?$"
    r"|(pipx|uv tool|uv python|go|cargo) install|(npm|pnpm) (i|install|add) .*(-g|--global)\b|docker login"
    r"|\S*poetry (config|self)"
    # Installed in a side's environment, a package manager would remove itself as a package that no lock file has.
    r"|(\S*python[\d.]* -m )?pip3? install( -\S+| pip)*( \W?(uv|poetry|pdm|pipenv|hatch)([=<>~]\S+)?)+$"
)
_INSTALL = re.compile(
    r"(\S*python[\d.]* -m |uv )?pip3? install|uv sync|(poetry|pdm|pipenv|bundle|composer) (install|sync)"
    r"|(npm|pnpm|yarn|bun)( \S+)*? (ci|i|install|build\S*)( |$)|yarn( --\S+)*$|(make|just) (install|build|deps)\b"
)
_OWN_VENV = re.compile(r"(python[\d.]* -m|uv) venv|(source|\.) \S*/activate")
_SERVICE = re.compile(r"docker[ -]compose\b.* up\b|docker run\b.* (-d|--detach)|(npx )?supabase start|nohup ")
_CHECK = re.compile(
    r"\b(pytest|vitest|jest|ruff|mypy|eslint|pre-commit)\b|^(p?npm|yarn|make|just)( run)? (test|lint|type-?check)"
)
_SHIPS = re.compile(
    r"(git|docker) push\b|(npm|pnpm|yarn|uv|poetry|cargo) publish\b|twine upload|gh release (create|upload)"
    r"|(terraform|tofu) (apply|destroy)"
    r"|(?!kubectl|mkdir|cd |.*\bmigrate\b)(\S+ ){0,2}(\S*/)?deploy[\w:-]*(\.\w+)?( |$)"
)
_OTHER_EVENTS = re.compile(
    r"github\.ref(_name)? *==|\(github\.ref\b|event_name *(!= *'pull_request|== *'(?!pull_request))"
)
_IDLE = {"echo", "printf", "exit", "true", ":", "[", "[[", "test", "cat", "ls", "pwd", "set"}
_ENDS_SERVICE = re.compile(r"docker[ -]compose\b.* down\b|docker (stop|rm)\b|supabase stop")


@dataclass
class Preparation:
    steps: list[Step] = field(default_factory=list)
    setup: list[Line] = field(default_factory=list)
    start: list[Line] = field(default_factory=list)
    stop: list[Line] = field(default_factory=list)
    command: list[Line] = field(default_factory=list)
    """What the evals' own step runs before them."""
    left_out: list[str] = field(default_factory=list)
    """What ships something, or was kept from the job's pull requests. A suite runs for each, and on a laptop."""
    conditions: list[str] = field(default_factory=list)
    """Each `if` of a step whose lines the suite always runs."""


def prepared(found: Found) -> Preparation:
    done, earlier = Preparation(), found.job.steps[: found.index]
    unneeded = [each for each in earlier if each.actions and all(map(_UNNEEDED_ACTION.search, each.actions))]
    unneeded = [each for each in unneeded if not each.lines]
    for index, each in enumerate(earlier):
        if each in unneeded or _only_serves(each, unneeded):
            continue
        if any(map(_ships, each.lines)) or (found.job.on_pull_requests and _is_for_other_events(each)):
            done.left_out.append(str(each.keys.get("name") or each.keys.get("uses") or _text(each)))
            continue
        if "GITHUB_OUTPUT" in _text(each) and not each.actions and not any(map(_serves, each.lines)):
            later = [
                [other.keys.get(key) for key in ("run", "with", "env")]
                for other in found.job.steps[index + 1 : found.index + 1]
            ]
            done.steps += [each] if f"steps.{each.keys.get('id')}." in json.dumps(later) else []
        elif _is_for_machine(each):
            done.steps.append(each)
        elif "failure()" not in str(each.keys.get("if")):
            for line in filter(_is_needed, each.lines):
                serving = done.start or found.job.keys.get("services") or "GITHUB_ENV" in line.text or _serves(line)
                (done.start if serving and not _installs(line) else done.setup).append(line)
                done.conditions += [str(each.keys["if"])] if "if" in each.keys and not _installs(line) else []
            continue
        done.setup += filter(_installs, each.lines)
    for line in filter(_is_needed, found.before):
        if _ships(line):
            done.left_out.append(line.text)
        elif _runs(_MACHINE, line) or "GITHUB_PATH" in line.text:
            done.steps.append(Step({"run": line.text}, [line], []))
        else:
            (done.setup if _installs(line) else done.start if _serves(line) else done.command).append(line)
    later_lines = [line for each in found.job.steps[found.index :] for line in each.lines]
    own_stop = [line for line in later_lines if _runs(_ENDS_SERVICE, line)] if done.start else []
    done.stop = own_stop or [stop for line in reversed(done.start) for stop in _stops(line)]
    return done


def _text(step: Step) -> str:
    return "\n".join(line.text for line in step.lines)


def _runs(pattern: re.Pattern[str], line: Line) -> bool:
    return any(pattern.match(" ".join(assigned(words)[1])) for words in line.commands)


def _installs(line: Line) -> bool:
    return _runs(_INSTALL, line) and not _runs(_MACHINE, line)


def _serves(line: Line) -> bool:
    return _runs(_SERVICE, line) or line.text.endswith("&")


def _ships(line: Line) -> bool:
    return _runs(_SHIPS, line) and not _is_idle(line) and not _installs(line)


def _is_for_other_events(step: Step) -> bool:
    condition = str(step.keys.get("if"))
    return bool(_OTHER_EVENTS.search(condition)) and not re.search(r"\|\||!\s*[\w(]", condition)


def _is_idle(line: Line) -> bool:
    return all(words[0] in _IDLE for words in line.commands)


def _is_needed(line: Line) -> bool:
    """Not a message, a guard on a secret, another check, or a virtual environment, which `setup` has already."""
    if re.search(r"GITHUB_(STEP_SUMMARY|OUTPUT)", line.text) or _runs(_OWN_VENV, line):
        return False
    if _is_idle(line):
        return bool(re.search(r"(?<![\d&])> *[^&\s]|^set [-+]a", line.text))
    return _installs(line) or not any(_CHECK.search(" ".join(words)) for words in line.commands)


def _is_for_machine(step: Step) -> bool:
    only_sets = "GITHUB_ENV" in _text(step) and all(map(_is_idle, step.lines))
    other_shell = "run" in step.keys and not step.lines
    return (
        bool(step.actions)
        or only_sets
        or other_shell
        or "GITHUB_PATH" in _text(step)
        or any(_runs(_MACHINE, line) for line in step.lines)
    )


def _only_serves(step: Step, unneeded: list[Step]) -> bool:
    """Whether it only sets variables for a step that is left out, such as the path of a cache."""
    names = re.findall(r"(\w+)=.*GITHUB_ENV", _text(step)) if all(map(_is_idle, step.lines)) else []
    return bool(names) and all(f"env.{name}" in json.dumps([each.keys for each in unneeded]) for name in names)


def _stops(line: Line) -> list[Line]:
    forms = {
        r"(docker[ -]compose\b.*?) up\b.*": r"\1 down --volumes",
        r"((?:npx )?supabase) start.*": r"\1 stop --no-backup",
        r"docker run\b.* --name[ =](\S+).*": r"docker rm --force \1",
    }
    found = ((re.fullmatch(start, " ".join(words)), stop) for words in line.commands for start, stop in forms.items())
    return [line.running(*match.expand(stop).split()) for match, stop in found if match]
