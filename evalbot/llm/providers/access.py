"""Where a model is, and the key that it is sent."""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec

from evalbot.errors import MissingSecret, Unmeasured
from evalbot.llm.spec import ModelSpec
from evalbot.redaction import withheld

OPENAI = "https://api.openai.com/v1"
WORKSPACE_VARIABLE = "ANTHROPIC_WORKSPACE_ID"
_USUAL = {
    "anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "openai": ("OPENAI_BASE_URL", OPENAI, "OPENAI_API_KEY"),
    "bedrock": ("ANTHROPIC_BEDROCK_BASE_URL", None, "AWS_BEARER_TOKEN_BEDROCK"),
    "vertex": ("ANTHROPIC_VERTEX_BASE_URL", None, None),
    "python": (None, None, None),
}
"""The variable that moves a provider, its address otherwise, and its key's variable."""
_SIGN_IN = {"bedrock": "boto3", "vertex": "google.auth"}
"""The library with which a cloud finds its credentials where there is no key."""


@dataclass(frozen=True, slots=True)
class Access:
    provider: str
    url: str | None
    key_variable: str | None
    key: str | None = field(repr=False)


def access_to(spec: ModelSpec) -> Access:
    url_variable, default, usual_key = _USUAL[spec.provider]
    usual = (os.environ.get(url_variable or "", "").strip() or default or "").rstrip("/")
    url = (spec.base_url or usual).rstrip("/")
    # A server that only the suite names has no claim to the provider's key.
    variable = spec.api_key_env or (usual_key if url in (usual, default) else None)
    return Access(spec.provider, url or None, variable, os.environ.get(variable or "", "").strip() or None)


def workspace() -> str:
    return os.environ.get(WORKSPACE_VARIABLE, "").strip()


def is_moved(spec: ModelSpec) -> bool:
    """Whether the suite or a variable gives it another address than its provider's own."""
    return access_to(spec).url != _USUAL[spec.provider][1]


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host or "")
        return address.is_loopback or address.is_unspecified
    return f".{host}".endswith(".localhost")


def check_access(spec: ModelSpec) -> None:
    access = access_to(spec)
    variable = access.key_variable
    if spec.provider == "python":
        return
    if access.url and not re.fullmatch(r"https?://\S+", access.url):
        raise Unmeasured(f"`{_USUAL[spec.provider][0]}` is no http:// or https:// address. Correct it, or unset it.")
    if variable and withheld(variable):
        raise Unmeasured(f"`api_key_env` names `{variable}`, which is the workflow's own. Use another variable.")
    if spec.provider == "anthropic" and not re.fullmatch(r"[\w-]*", workspace(), re.ASCII):
        raise Unmeasured(f"`{WORKSPACE_VARIABLE}` is no workspace's id, such as `wrkspc_01`. Correct it, or unset it.")
    if access.key:
        if not re.fullmatch(r"[ -~]+", access.key):
            raise Unmeasured(f"`{variable}` holds a line break or another character that no key has. Set it again.")
    elif spec.provider in _SIGN_IN and not spec.api_key_env:
        if not _is_installed(_SIGN_IN[spec.provider]):
            raise Unmeasured(
                f"`provider: {spec.provider}` needs evalbot's `{spec.provider}` extra. "
                f"Run `pip install 'anthropic[{spec.provider}]'` where evalbot is installed."
            )
    elif variable:
        how = "the action's `anthropic-api-key` input" if variable == "ANTHROPIC_API_KEY" else "the step's `env`"
        raise MissingSecret(
            f"`{spec.name}` needs a key, and `{variable}` is not set. Set it; in a workflow, pass a secret in {how}."
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False
