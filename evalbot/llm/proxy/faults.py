"""Whose doing a failed call is: the provider's, or that of the app's request."""

from evalbot.llm.providers.causes import ACCOUNT, FILTERED, MODEL, SPEND_LIMIT, TOO_LONG
from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.differences import prompt_of
from evalbot.llm.proxy.meter import Fault
from evalbot.llm.proxy.recording import UNANSWERED, UNREACHED, Recording

_BAD_REQUEST = (400, 413, 422)


def fault_in(request: ModelRequest, reply: Recording | None) -> Fault:
    """`reply` is None if it had not come long after the app gave up on it."""
    model = f"`{request.model}` at `{request.url.host}`" if request.model else f"`{request.url.host}`"
    if reply is None or reply.status == UNANSWERED:
        message = f"{model} gave no answer"
    elif reply.status == UNREACHED:
        message = f"{model} was not reached"
    elif reply.accepted:
        message = f"The reply of {model} broke off"
    else:
        message = f"{model} answered {reply.status}"
    return Fault(message, prompt_of(request.fields))


def is_left_to_app(reply: Recording) -> bool:
    """A redirect, or a prompt that is filtered or too long. What the app makes of that is its answer."""
    if reply.status in (*_BAD_REQUEST, 403):
        return reply.status == 413 or bool(TOO_LONG.search(_body_text(reply)) or FILTERED.search(_body_text(reply)))
    return 300 <= reply.status < 400


def blames_request(reply: Recording) -> bool:
    """Whether it calls the request bad, for a cause that evalbot does not know."""
    known = any(cause.search(_body_text(reply)) for cause in (SPEND_LIMIT, ACCOUNT, MODEL))
    return reply.status in _BAD_REQUEST and not (known or is_left_to_app(reply))


def _body_text(reply: Recording) -> str:
    return reply.body.decode(errors="replace")
