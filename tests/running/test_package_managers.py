"""Real uv and Poetry: a service whose change is in a library beside it shows its true delta."""

import os
from pathlib import Path

import pytest

from tests.support.project import clean_environment
from tests.support.suites import app, cases, suite
from tests.support.tools import program, run

pytestmark = pytest.mark.slow

BOT, CORE = "services/bot", "libs/core"
PROJECT = '[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = {needs}\n'
UV = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
POETRY = '[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"\n'


def monorepo(project, manifests, suites):
    """The same suites at the root and in the service's folder."""
    files = {
        ".gitignore": ".venv\n",
        f"{CORE}/src/core/__init__.py": app(),
        f"{BOT}/src/bot/__init__.py": "from core import answer\ndef main(): print(answer(input()))",
    }
    for name, text in suites.items():
        for folder in (f"evals/{name}", f"{BOT}/evals/{name}"):
            files |= {f"{folder}/suite.yaml": text, f"{folder}/cases.jsonl": cases()}
    project.write(files | manifests)


def deltas(project, **env):
    project.commit()
    project.branch({f"{CORE}/src/core/__init__.py": app(1)})
    for folder in (".", BOT):
        outcome = project.at(folder).evalbot("compare", **env)
        assert outcome.code == 1, outcome.text
        yield from (found["cells"][0]["delta"] for found in outcome.result["suites"])


def with_tools(tmp_path, name):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / name).symlink_to(program(name))
    return f"{tmp_path}/bin{os.pathsep}{clean_environment()['PATH']}"


@pytest.mark.parametrize("flags", [[], ["--no-editable"]], ids=["editable", "copied"])
def test_a_uv_workspace(project, tmp_path, flags):
    scripts = '[project.scripts]\nask = "bot:main"\n[tool.uv.sources]\ncore = {workspace = true}\n'
    manifests = {
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*", "services/*"]\n',
        f"{CORE}/pyproject.toml": PROJECT.format(name="core", needs=[]) + UV,
        f"{BOT}/pyproject.toml": PROJECT.format(name="bot", needs=["core"]) + scripts + UV,
    }
    suites = {
        "function": suite(target="{python: bot:answer}"),
        "script": suite(target="{command: ask}"),
        "uv-run": suite("concurrency: 1", "{command: uv run -q --package bot ask}"),
        "setup": suite(f"setup: uv sync --all-packages --reinstall {' '.join(flags)}", "{python: bot:answer}"),
    }
    monorepo(project, manifests, suites)
    env = {"PATH": with_tools(tmp_path, "uv"), "UV_OFFLINE": "1", "UV_CACHE_DIR": str(tmp_path / "cache")}
    run("uv", "sync", "--all-packages", *flags, cwd=project.root, env=clean_environment(**env))
    env["PATH"] = f"{project.root}/.venv/bin{os.pathsep}{env['PATH']}"
    assert list(deltas(project, **env)) == [-0.25] * 8


def test_what_uv_installs_in_setup_is_compiled_once(project, tmp_path):
    code = """
        import os
        def answer(text): return text if os.path.exists(__cached__) else "not compiled"
    """
    text = suite("setup: uv sync --no-editable", "{python: core:answer}")
    files = {"pyproject.toml": PROJECT.format(name="core", needs=[]) + UV, "src/core/__init__.py": code}
    project.commit(files | {"evals/qa/suite.yaml": text, "evals/qa/cases.jsonl": cases()})
    env = {"PATH": with_tools(tmp_path, "uv"), "UV_OFFLINE": "1", "UV_CACHE_DIR": str(tmp_path / "cache")}
    assert project.evalbot("run", **env).cell("equals")["head"] == 1


def test_a_poetry_project(project, tmp_path):
    def manifest(name, more=""):
        return f'[tool.poetry]\nname = "{name}"\nversion = "1"\n{more}\n{POETRY}'

    needs = '[tool.poetry.dependencies]\npython = "^3.11"\ncore = {path = "../../libs/core", develop = true}\n'
    manifests = {
        f"{CORE}/pyproject.toml": manifest("core"),
        f"{BOT}/pyproject.toml": manifest("bot", f'{needs}[tool.poetry.scripts]\nask = "bot:main"'),
    }
    here = f"poetry -C $(git rev-parse --show-toplevel)/{BOT}"
    suites = {
        "function": suite(target="{python: bot:answer}"),
        "script": suite(target="{command: ask}"),
        "setup": suite(f"setup: {here} install", "{python: bot:answer}"),
    }
    monorepo(project, manifests, suites)
    env = {"PATH": with_tools(tmp_path, "poetry"), "POETRY_CACHE_DIR": str(tmp_path / "cache")}
    env["POETRY_KEYRING_ENABLED"] = "false"
    run("poetry", "install", cwd=project.root / BOT, env=clean_environment(**env))
    [venv] = Path(tmp_path, "cache/virtualenvs").glob("bot-*")  # outside the repository, as Poetry has it by default
    env["PATH"] = f"{venv}/bin{os.pathsep}{env['PATH']}"
    assert list(deltas(project, **env)) == [-0.25] * 6
