"""What a repository says about itself: its files, its dependencies and its default branch."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from evalbot.errors import Invalid
from evalbot.process.git import ask, git
from evalbot.running.revisions import default_branch

_FOREIGN = {"node_modules", "site-packages", "venv", ".venv", "vendor", "build", "dist"}
_LARGEST_SOURCE = 500_000
_NEEDS_HOST = re.compile(
    r"package\.json|go\.mod|Cargo\.toml|Gemfile|pom\.xml|build\.gradle(\.kts)?|composer\.json|.*\.csproj"
    r"|(docker-)?compose(\..+)?\.ya?ml"
)
_NODE = {
    "pnpm-lock.yaml": "npx --yes pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes corepack yarn install",
    "package-lock.json": "npm ci",
}
_KEY = re.compile(r"\b[A-Z][A-Z0-9_]*_API_KEY\b")
_CLIENT = re.compile(r"""(?:\bimport |\bfrom |["'@])(anthropic|openai)\b|\b(anthropic|openai):\w""")


@dataclass
class Project:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Project":
        top = ask(folder, "rev-parse", "--show-toplevel")
        if not top:
            raise Invalid("There is no git repository here. Run `git init` first.")
        return cls(Path(top).resolve())

    @cached_property
    def files(self) -> list[str]:
        """The project's own files, committed or not, those nearest the root first."""
        names = git(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        own = {name for name in names if _FOREIGN.isdisjoint(name.split("/")) and (self.root / name).is_file()}
        return sorted(own, key=lambda name: (name.count("/"), name))

    def named(self, pattern: str) -> list[str]:
        return [name for name in self.files if re.fullmatch(pattern, PurePosixPath(name).name)]

    def text(self, name: str) -> str:
        """Empty for a file that is missing, or too large to be hand-written."""
        path = self.root / name
        try:
            return path.read_text("utf-8-sig", "replace") if path.stat().st_size <= _LARGEST_SOURCE else ""
        except OSError:
            return ""

    def default_branch(self) -> str:
        branch = default_branch(self.root) or ask(self.root, "branch", "--show-current") or "main"
        return branch.removeprefix("origin/")

    def toolchain(self) -> str | None:
        """A file which shows that the container's Python and git are not enough."""
        return next((name for name in self.files if _NEEDS_HOST.fullmatch(name)), None)

    def keys(self, names: Iterable[str]) -> list[str]:
        """The API keys that these files name, or that the clients which they use will read."""
        text = "\n".join(map(self.text, names))
        return sorted({*_KEY.findall(text), *(f"{(a or b).upper()}_API_KEY" for a, b in _CLIENT.findall(text))})

    def python_setup(self) -> str | None:
        try:
            project = tomllib.loads(self.text("pyproject.toml"))
        except tomllib.TOMLDecodeError:
            project = {}
        if "uv.lock" in self.files:
            return "pip install uv && uv sync --frozen --inexact"
        if re.search(r"^\s*[^#\s]", self.text("requirements.txt"), re.MULTILINE):
            return "pip install -r requirements.txt"
        packaged = project.get("project", {}).get("dependencies") or "poetry" in project.get("tool", {})
        return "pip install ." if packaged or "setup.py" in self.files else None

    def node_setup(self) -> str | None:
        if not re.search(r'"(devD|d)ependencies"\s*:\s*\{\s*"', self.text("package.json")):
            return None
        return next((line for lock, line in _NODE.items() if lock in self.files), "npm install --no-package-lock")
