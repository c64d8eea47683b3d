"""What a caller asks for."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalbot.errors import Invalid, suggest
from evalbot.gate.consent import Waivers
from evalbot.running.progress import Progress, Silent
from evalbot.suite.load import find_root, find_suites, load
from evalbot.suite.model import Suite
from evalbot.suite.spec import Spec


def root_for(suites: Sequence[str]) -> Path:
    """The checkout around the current folder, or else the one around a suite that is given by its path."""
    here = find_root(Path.cwd())
    path = Path(suites[0]).resolve() if suites and Path(suites[0]).exists() else None
    if path and not (here and path.is_relative_to(here)):
        return find_root(path) or here or Path.cwd()
    return here or Path.cwd()


@dataclass(frozen=True)
class Request:
    root: Path
    suites: tuple[str, ...] = ()
    """Names or paths; none means all."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    progress: Progress = field(default_factory=Silent)
    head_commit: str | None = None
    """The commit to name as the head's, where the checkout is a merge of it."""
    fresh: bool = False
    """Ask the models anew, whatever the cache holds."""
    waivers: Waivers = field(default_factory=dict)
    """What has been accepted on the pull request."""
    secretless: bool = False
    """The run gets no secrets, as a fork's does not, so a missing one may be accepted."""

    def load(self) -> list[Suite]:
        """Every suite, so that a mistake in the last one is found before the first one runs."""
        root = self.root.resolve()
        suites, errors = [], []
        for folder in find_suites(root, self.suites):
            try:
                suites.append(load(root, folder, self.overrides))
            except Invalid as error:
                errors.append(str(error))
        if errors:
            raise Invalid("\n".join(errors))
        for key in self.overrides:
            if not any(key in suite.overridden for suite in suites):
                top = key.split(".")[0]
                hint = "Check each step of the path." if top in Spec.model_fields else suggest(top, Spec.model_fields)
                raise Invalid(f"--set {key}: no suite has such a key or a `${{{key}}}`. {hint}")
        return suites

    def command(self, verb: str, *flags: str) -> str:
        settings = (word for key, value in self.overrides.items() for word in ("--set", f"{key}={value}"))
        return shlex.join(["evalbot", verb, *self.suites, *flags, *settings])
