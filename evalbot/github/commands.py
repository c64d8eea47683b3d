"""The `issue_comment` job: answers `/eval` commands. It has the default branch's rights, so it runs no suite."""

from collections.abc import Callable
from dataclasses import dataclass

from evalbot.github.accept import accept
from evalbot.github.client import Client
from evalbot.github.events import Command, command_in
from evalbot.github.outcome import or_warn, say, set_output
from evalbot.github.rerun import Refused, check_restartable, look_up, restart, still_due
from evalbot.github.retrying import GitHubError
from evalbot.github.settings import Settings
from evalbot.report import markdown


@dataclass(frozen=True)
class Verb:
    summary: str
    act: Callable[[Command, str, Settings, Client], str | None]
    """Takes the verb's argument. Gives a reply, or None where a reaction says it all, or raises `Refused`."""
    argument: str = ""
    """What the help calls the argument, if the verb takes one."""
    for_writers: bool = True


def _rerun(command: Command, _: str, settings: Settings, client: Client) -> None:
    runs = still_due(look_up(command.number, client).eval_runs(settings), command)
    check_restartable(runs, command)
    for run in runs:
        restart(run, client)


def _help(*_: object) -> str:
    return markdown.render("command_reply.md.j2", message=None, findings=(), verbs=VERBS)


VERBS = {
    "rerun": Verb("Runs the evals of the current commit again, with fresh samples.", _rerun),
    "accept": Verb("Accepts the findings now shown, records who and why, and runs the evals again.", accept, "REASON"),
    "help": Verb("Shows this list.", _help, for_writers=False),
}


class _Misspelt(Refused):
    """A refusal that is answered with the list of commands."""


def obey(command: Command, settings: Settings, client: Client) -> int:
    """Exits with 0 if the command got its answer, even a refusal."""
    _react(command, "eyes", settings, client)
    reply: str | None
    try:
        reply = _act(command, settings, client)
        reaction = "rocket"
        exit_code = 0
        say(settings, "The command was carried out.")
    except (Refused, GitHubError) as error:
        reaction = "confused"
        exit_code = 0 if isinstance(error, Refused) else error.exit_code
        verbs = VERBS if isinstance(error, _Misspelt) else None
        findings = error.findings if isinstance(error, Refused) else ()
        reply = markdown.render("command_reply.md.j2", message=str(error), findings=findings, verbs=verbs)
        say(settings, str(error))
    _react(command, reaction, settings, client)
    if reply is None:
        return exit_code
    with or_warn(settings, "answer the command", needs="pull-requests: write"):
        # The marker holds no `name`, so that a command gets one answer however many jobs hear it.
        url = client.put_comment(command.number, f"<!-- evalbot-answer: {command.comment_id} -->", reply)
        set_output(settings, "comment-url", url)
        return exit_code
    return GitHubError.exit_code


def _act(command: Command, settings: Settings, client: Client) -> str | None:
    name, *rest = (command_in(command.body) or "help").split(maxsplit=1)
    verb = VERBS.get(name.lower())
    argument = "".join(rest)
    if verb is None:
        raise _Misspelt(f"`{name[:40].replace('`', '')}` is not an `/eval` command.")
    if verb.for_writers and not _may_write(command.login, client):
        raise Refused(f"`/eval {name}` needs write access to this repository. Ask a maintainer.")
    if bool(argument) != bool(verb.argument):
        raise _Misspelt(f"`/eval {name}` takes {verb.argument or 'nothing'} after it on its line.")
    return verb.act(command, argument, settings, client)


def _may_write(login: str, client: Client) -> bool:
    # Not the payload's `author_association`, which hides an organisation's private members.
    try:
        return client.send("GET", f"collaborators/{login}/permission")["permission"] in ("admin", "write")
    except GitHubError as error:
        if not error.denied:
            raise
        return False


def _react(command: Command, content: str, settings: Settings, client: Client) -> None:
    with or_warn(settings, "react to the command", needs="pull-requests: write"):
        client.send("POST", f"issues/comments/{command.comment_id}/reactions", content=content)
