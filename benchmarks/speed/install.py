"""An environment for each tool, in the cache that .ci/tools uses."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from benchmarks.speed.measure import Failed

ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "evalbot-dev"
CACHE = SHARED / "speed"
PATH = os.pathsep.join([str(SHARED / "conda/bin"), os.environ["PATH"]])
PEERS = {"pydantic-evals": "2.82.0", "promptfoo": "0.126.0", "inspect": "0.3.298"}
PACKAGES = {
    "pydantic-evals": [
        f"{name}=={PEERS['pydantic-evals']}" for name in ("pydantic-evals", "pydantic-ai-slim[anthropic]")
    ],
    # The tests' copy of Inspect AI has no SDK to reach a model with.
    "inspect": [f"inspect-ai=={PEERS['inspect']}", "anthropic"],
}


def program(tool: str, name: str = "python") -> Path:
    return CACHE / tool / "bin" / name


def promptfoo() -> Path | None:
    """The program, if either .ci/tools or an earlier run has installed the right version."""
    for modules in (SHARED / "promptfoo/node_modules", CACHE / "promptfoo/node_modules"):
        package = modules / "promptfoo/package.json"
        if package.exists() and json.loads(package.read_text())["version"] == PEERS["promptfoo"]:
            return modules / ".bin/promptfoo"
    return None


def install(tools: Collection[str]) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    if "evalbot" in tools or "sdk" in tools:
        locked = ROOT / "requirements.txt"
        _environment("evalbot", ["--requirement", str(locked)], locked.read_text())
        _pip("evalbot", "--no-deps", "--force-reinstall", str(ROOT))
    for tool, packages in PACKAGES.items():
        if tool in tools:
            _environment(tool, packages, " ".join(packages))
    if "promptfoo" in tools and not promptfoo():
        package = f"promptfoo@{PEERS['promptfoo']}"
        _run("npm", "install", "--prefix", CACHE / "promptfoo", "--no-audit", "--no-fund", "--loglevel=error", package)


def _environment(tool: str, arguments: list[str], pins: str) -> None:
    done, recipe = CACHE / tool / "done", f"{sys.version}\n{pins}"
    if not done.exists() or done.read_text() != recipe:
        print(f"Installing {tool}", file=sys.stderr)
        _run(sys.executable, "-m", "venv", "--clear", *(["--without-pip"] if _uv() else []), CACHE / tool)
        _pip(tool, *arguments)
        done.write_text(recipe)


def _uv() -> str | None:
    return shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), PATH]))


def _pip(tool: str, *arguments: str) -> None:
    if uv := _uv():
        _run(uv, "pip", "install", "--quiet", "--python", program(tool), *arguments)
    else:
        _run(program(tool), "-m", "pip", "install", "--quiet", *arguments)


def _run(*command: str | Path) -> None:
    try:
        subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | {"PATH": PATH})
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failed(f"Could not install a tool: {error}") from error
