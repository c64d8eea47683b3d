"""A pull request's one comment: the report, and the earlier verdicts on the same commit."""

from evalbot.github.client import Client
from evalbot.github.memory import Attempt, Memory, recall
from evalbot.github.settings import Settings
from evalbot.records import Result
from evalbot.report import markdown
from evalbot.report.summary import WORDS

MARKER = "<!-- evalbot: "
_LINKED = 10


class Outdated(Exception):
    """The comment belongs to a newer run. The message says why."""


def post(
    result: Result, run: Attempt, number: int, settings: Settings, client: Client, *, reporter: str | None = None
) -> str:
    """Show the result, and give the comment's address. `reporter` names an outsider whose word it is."""

    def revise(body: str) -> str:
        # Asked last, and again at each retry: a rate limit may have taken minutes.
        head = client.repo.get_pull(number).head.sha
        if head != run.commit:
            raise Outdated(f"this run is for `{run.commit[:7]}`, and the pull request has moved on to `{head[:7]}`")
        recalled = recall(body)
        memory = recalled or Memory()
        if memory.has_later(run):
            raise Outdated("it already shows a later run on this commit")
        top = markdown.render(
            "comment_top.md.j2",
            state=memory.adding(run).line(),
            damaged=recalled is None,
            reporter=reporter,
            run=run,
            earlier=memory.earlier(run),
            linked=_LINKED,
            words=WORDS,
            url_of_run=settings.url_of_run,
        )
        url = settings.url_of_run(run.run) if run.run else None
        return top + markdown.comment(result, limit=markdown.COMMENT_BYTES - len(top.encode()), report_url=url)

    return client.revise_comment(number, f"{MARKER}{settings.slug} -->", revise)
