"""`/eval accept`: records that the findings now shown are accepted, and starts the run again."""

from evalbot.github import comment
from evalbot.github.client import Client
from evalbot.github.events import Command
from evalbot.github.memory import Acceptance, Memory
from evalbot.github.rerun import Refused, Standing, check_restartable, look_up, restart, still_due
from evalbot.github.retrying import GitHubError
from evalbot.github.settings import Settings
from evalbot.report import markdown
from evalbot.report.escape import clip, line

REASON_CHARS = 300

_FIRM = "A crash of the pull request's own code, or a run that gave no result, has to be fixed or run again:"
_SPLIT = "Split the pull request into smaller ones."


def accept(command: Command, reason: str, settings: Settings, client: Client) -> str | None:
    standing = look_up(command.number, client)
    head = standing.pull.head_sha
    memories = standing.memories
    current = {key: each for key, each in memories.items() if each.attempts and each.attempts[-1].commit == head}
    firm = [finding for memory in current.values() for finding in memory.shown.firm]
    repeated = any(memory.acceptance(command.comment_id) for memory in memories.values())
    if not repeated:
        check_restartable(standing.eval_runs(settings), command)
        if not current:
            raise Refused(
                f"Nothing was accepted: evalbot's comment shows no result for the current head, `{head[:7]}`. "
                "Ask again when it does; `/eval rerun` starts the run again."
            )
    # All are decided before one is written, so that a refusal leaves nothing half accepted.
    taken = {key: new for key, memory in current.items() if (new := _take(memory, command, reason, standing))}
    if not (taken or repeated):
        if firm:
            raise Refused(f"These findings cannot be accepted. {_FIRM}", firm)
        raise Refused(f"There is nothing to accept: no finding counts against `{head[:7]}`.")

    _record(taken, command, client)
    runs = standing.newest({each.of.run for each in taken.values()})
    try:
        for run in still_due(runs, command) if repeated else runs:
            restart(run, client)
    except GitHubError as error:
        raise GitHubError(f"The findings are accepted, but {error.message}", denied=error.denied) from None
    # GitHub has no conditional edit: a job that read the comment just before the first write may have undone it.
    _record(taken, command, client)
    if not firm:
        return None
    message = f"The other findings are accepted, but these stay. {_FIRM}"
    return markdown.render("command_reply.md.j2", message=message, findings=firm, verbs=None)


def _take(memory: Memory, command: Command, reason: str, standing: Standing) -> Acceptance | None:
    """What the command accepts in one comment."""
    if done := memory.acceptance(command.comment_id):
        return done
    shown = memory.shown
    if shown.too_many:
        raise Refused(f"Nothing was accepted: the findings are more than the comment can keep track of. {_SPLIT}")
    if not shown.acceptable:
        return None
    if shown.since and shown.since > command.written_at:
        raise Refused(
            "Nothing was accepted: the findings changed after this command was written. Read them, and ask again.",
            shown.acceptable,
        )
    if shown.barring is not None and command.login == standing.pull.author:
        raise Refused(
            f"Nothing was accepted: `{shown.barring}` has `self_accept: false`, which bars the pull request's author. "
            "Ask someone else with write access."
        )
    new = Acceptance(
        command=command.comment_id,
        by=command.login,
        reason=clip(line(reason), REASON_CHARS),
        at=command.written_at,
        of=memory.attempts[-1],
        findings=shown.acceptable,
        sizes=shown.sizes,
    )
    if not comment.has_room(memory.accepting(new)):
        raise Refused(
            "Nothing was accepted: the comment has no room for another acceptance. Delete evalbot's comment, "
            "which forgets the earlier ones, then `/eval rerun` and accept all the findings at once."
        )
    return new


def _record(taken: dict[str, Acceptance], command: Command, client: Client) -> None:
    try:
        for marker, acceptance in taken.items():
            comment.record(acceptance, marker, command.number, client)
    except GitHubError as error:
        advice = "Check that the job for comments has `pull-requests: write`." if error.denied else "Ask again later."
        message = f"evalbot could not record the acceptance. {error.message} {advice}"
        raise GitHubError(message, denied=error.denied) from None
