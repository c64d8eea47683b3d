"""The variables that tell a model's SDK where its server is, and which key to send."""

from collections.abc import Collection, Iterator, Mapping
from urllib.parse import urlsplit

from evalbot.errors import Unmeasured

NO_KEY = "evalbot-has-no-key"
"""Stands in for a missing key, since an SDK will not start without one. It is never sent on."""
ANTHROPIC = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
_PROVIDERS = {
    ANTHROPIC: "https://api.anthropic.com",
    ("OPENAI_BASE_URL", "OPENAI_API_BASE"): "https://api.openai.com/v1",
    ("GOOGLE_GEMINI_BASE_URL",): "https://generativelanguage.googleapis.com",
    ("GEMINI_API_BASE",): None,
    ("AZURE_OPENAI_ENDPOINT",): None,
    ("AZURE_API_BASE",): None,
}
"""The variables of one server, with its address where none of them is set. Frameworks read the later ones."""
_KEYS = (
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "AZURE_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
)


def addresses(variables: Mapping[str, str], more: Collection[str]) -> dict[str, str]:
    """By variable, where it pointed. `more` names other variables that hold a server's address."""
    found: dict[str, str] = {}
    for names, default in (_PROVIDERS | {(name,): None for name in more if not _is_known(name)}).items():
        given = {name: variables[name].strip() for name in names if variables.get(name, "").strip()}
        if address := next(iter(given.values()), default):
            found |= {names[0]: address} | given
    for name, address in found.items():
        if not _is_address(address):
            raise Unmeasured(f"`{name}` is no http:// or https:// address, so the proxy cannot use it. Correct it.")
    return {name: address.rstrip("/") for name, address in found.items()}


def missing_keys(variables: Mapping[str, str], required: Collection[str], more: Collection[str]) -> Iterator[str]:
    """The models' keys that the app expects and lacks. A workflow leaves a secret that it was not given empty."""
    for name in dict.fromkeys([*_KEYS, *(f"{name.partition('_')[0]}_API_KEY" for name in more)]):
        if (name in required or (name in variables and "GITHUB_ACTIONS" in variables)) and not variables.get(
            name, ""
        ).strip():
            yield name


def _is_known(name: str) -> bool:
    return any(name in names for names in _PROVIDERS)


def _is_address(address: str) -> bool:
    try:
        url = urlsplit(address)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
