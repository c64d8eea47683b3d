"""How a project is installed, by its lock files, where no workflow says so."""

import re
from typing import Any

from evalbot.tasks.init.project import Project, mapping

_NEEDS_HOST = re.compile(
    r"package\.json|go\.mod|Cargo\.toml|Gemfile|pom\.xml|build\.gradle(\.kts)?|composer\.json|.*\.csproj"
    r"|(docker-)?compose(\..+)?\.ya?ml"
)
_NODE = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
}
_NOT_ANY_PYTHON = re.compile(r"<\s*3|==|~=?\s*3\.\d+\.|^~?3\.|3\.(1[4-9]|[2-9]\d)")
"""A range of versions that may leave out the container's."""
UV_SYNC = "uv sync --frozen --inexact"


def other_toolchain(project: Project) -> str | None:
    """A file which shows that the container's Python and git are not enough."""
    return next((name for name in project.files if _NEEDS_HOST.fullmatch(name)), None)


def python_setup(project: Project) -> str | None:
    settings = project.document("pyproject.toml")
    if "uv.lock" in project.files:
        return f"pip install uv && {UV_SYNC}"
    if "poetry.lock" in project.files:
        return "poetry install"
    if re.search(r"^\s*[^#\s]", project.text("requirements.txt"), re.MULTILINE):
        return "pip install -r requirements.txt"
    packaged = mapping(settings.get("project")).get("dependencies") or "poetry" in mapping(settings.get("tool"))
    return "pip install ." if packaged or "setup.py" in project.files else None


def node_setup(project: Project) -> str | None:
    package = project.document("package.json")
    unlocked = (
        "npm install --no-package-lock" if package.get("dependencies") or package.get("devDependencies") else None
    )
    return next((line for lock, line in _NODE.items() if lock in project.files), unlocked)


def node_manager(project: Project) -> str:
    return (node_setup(project) or "npm").split()[0]


def python_steps(project: Project) -> list[dict[str, Any]]:
    settings = project.document("pyproject.toml")
    poetry = mapping(mapping(mapping(settings.get("tool")).get("poetry")).get("dependencies"))
    versions = str(mapping(settings.get("project")).get("requires-python") or poetry.get("python"))
    steps: list[dict[str, Any]] = [{"run": "pipx install poetry"}] if python_setup(project) == "poetry install" else []
    if ".python-version" in project.files or _NOT_ANY_PYTHON.search(versions):
        file = ".python-version" if ".python-version" in project.files else "pyproject.toml"
        steps.append({"uses": "actions/setup-python@v6", "with": {"python-version-file": file}})
    return steps


def node_steps(project: Project) -> list[dict[str, Any]]:
    package = project.document("package.json")
    manager = node_manager(project)
    files: list[str] = [name for name in (".nvmrc", ".node-version") if name in project.files]
    if "node" in mapping(package.get("engines")):
        files.append("package.json")
    version = {"node-version-file": files[0]} if files else {"node-version": "lts/*"}
    managers: dict[str, dict[str, Any]] = {
        "pnpm": {"uses": "pnpm/action-setup@v4"} | ({} if "packageManager" in package else {"with": {"version": 10}}),
        "yarn": {"run": "corepack enable"},
        "bun": {"uses": "oven-sh/setup-bun@v2"},
    }
    return [
        {"uses": "actions/setup-node@v5", "with": version | {"package-manager-cache": False}},
        *filter(None, [managers.get(manager)]),
    ]
