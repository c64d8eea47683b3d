"""What the words of a provider's error say about its cause. Many causes share the status 400."""

import re


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


SPEND_LIMIT = _any_of(
    "spend_limit_reached",
    "specified (workspace )?API usage limits",
    "insufficient_quota",
    "credit balance is too low",
    "billing_hard_limit",
    "budget has been exceeded",
)
WORKSPACE = _any_of("anthropic-workspace-id")
ACCOUNT = _any_of(
    "API_KEY_INVALID",
    "API key (not valid|expired)",
    "(invalid|incorrect)[ _]API[ _]key",
    "valid API key",
    "(organization|account) (has been|is) (disabled|suspended|deactivated)",
    "location is not supported",
    "billing_not_active|enable billing",
)
MODEL = _any_of(
    "model identifier is invalid",
    "invalid[ _]model",
    "not a valid model",
    "model_not_found",
    "on-demand throughput isn.t supported",
)
TOO_LONG = _any_of(
    "(prompt|input) is too long",
    "(request|payload|entity)[ _]too[ _]large",
    "context[ _](length|window|size|limit)",
    "exceeds the maximum number of tokens",
    "string_above_max_length",
)
FILTERED = _any_of("content[ _](filter|policy|management policy)", "(was|been) flagged")
SETTINGS = {
    "temperature": _any_of("temperature"),
    "effort": _any_of("effort", "output_config:"),
    "schema": _any_of(r"output_config(?!\.effort)", "output_format", "response_format", "structured outputs?"),
}
"""By setting, the words of a model that does not take it."""
