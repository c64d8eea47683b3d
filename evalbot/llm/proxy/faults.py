"""Whose doing a failed call is: the provider's, or that of the app's request."""

from evalbot.llm.providers.causes import ACCOUNT, FILTERED, MODEL, SPEND_LIMIT, TOO_LONG
from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.differences import prompt_of
from evalbot.llm.proxy.meter import Fault
from evalbot.llm.proxy.recording import UNANSWERED, UNREACHED, Recording

_BAD_REQUEST = (400, 413, 422)


def fault_in(request: ModelRequest, reply: Recording | None) -> Fault | None:
    """`reply` is None if it had not come long after the app gave up on it.

    There is no fault where the request was to blame, or was redirected. What the app makes of that is its answer.
    """
    model = f"`{request.model}` at `{request.url.host}`" if request.model else f"`{request.url.host}`"
    if reply is None or reply.status == UNANSWERED:
        message = f"{model} gave no answer"
    elif reply.status == UNREACHED:
        message = f"{model} was not reached"
    elif reply.accepted:
        message = f"The reply of {model} broke off"
    elif reply.status < 400 or _blames_request(reply):
        return None
    else:
        message = f"{model} answered {reply.status}"
    return Fault(message, prompt_of(request.fields))


def may_be_forgotten(reply: Recording) -> bool:
    """Whether this could be the reply to a request that builds on an id which the provider no longer knows."""
    return reply.status in (400, 404) and not (TOO_LONG.search(_said(reply)) or FILTERED.search(_said(reply)))


def _blames_request(reply: Recording) -> bool:
    said = _said(reply)
    if reply.status == 403:
        return bool(FILTERED.search(said))
    return reply.status in _BAD_REQUEST and not any(cause.search(said) for cause in (SPEND_LIMIT, ACCOUNT, MODEL))


def _said(reply: Recording) -> str:
    return reply.body.decode(errors="replace")
