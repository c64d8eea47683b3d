"""The documented workflow, fitted to one repository."""

import json
import re
from collections.abc import Sequence
from importlib import metadata

from evalbot.errors import Invalid
from evalbot.templating import shipped

UNKNOWN_ACTION = "OWNER/evalbot@v1"
_ACTION = re.compile(r"([\w.-]+/[\w.-]+)(?:@([\w./-]+))?")
_ON_GITHUB = re.compile(r"(?:https|ssh)://(?:[^@/]+@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?")


def action_named(name: str) -> str:
    if not (found := _ACTION.fullmatch(name)):
        raise Invalid(f"--action {name}: give OWNER/REPOSITORY, or OWNER/REPOSITORY@REF.")
    return f"{found[1]}@{found[2] or 'v1'}"


def installed_action() -> str | None:
    """The commit on GitHub that evalbot was installed from, so that CI runs what runs here."""
    try:
        origin = json.loads(metadata.distribution("evalbot").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    found, commit = _ON_GITHUB.fullmatch(origin.get("url", "")), origin.get("vcs_info", {}).get("commit_id")
    return f"{found[1]}@{commit}" if found and commit else None


def workflow(action: str, branch: str, host: bool, secrets: Sequence[str]) -> str:
    text = shipped("templates/init/workflow.yml").read_text(encoding="utf-8")
    plain = re.fullmatch(r"main|master", branch)
    text = text.replace("branches: [main]", f"branches: [{branch if plain else json.dumps(branch)}]")
    step = f"uses: {action.replace('@', '/host@') if host else action}\n"
    if secrets:
        step += "        env:\n" + "".join(f"          {name}: ${{{{ secrets.{name} }}}}\n" for name in secrets)
    # The step that answers commands ends in a comment. It runs no suite, and so gets neither the host nor secrets.
    return text.replace(f"uses: {UNKNOWN_ACTION}\n", step).replace(f"{UNKNOWN_ACTION} #", f"{action} #")
