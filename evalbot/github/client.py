"""The calls that evalbot makes to GitHub. Each is retried, and none writes twice."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import count
from typing import Any, Literal
from urllib.parse import quote

from github import Auth, Github, UnknownObjectException

from evalbot.github.resources import Comment, Divergence, Pull
from evalbot.github.retrying import ATTEMPTS, GitHubError, persist, write_once
from evalbot.report.summary import as_status

State = Literal["pending", "success", "failure", "error"]
ACTIONS_BOT = "github-actions[bot]"
_PAGE = 100


@dataclass(frozen=True)
class Status:
    context: str
    state: State
    description: str
    target_url: str | None


class Client:
    def __init__(self, api_url: str, repository: str, token: str) -> None:
        github = Github(
            base_url=api_url,
            auth=Auth.Token(token),
            # PyGithub's own retry repeats a POST that may have taken effect.
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        self.repository = repository
        """As in `owner/name`."""
        self._requester = github.requester

    def call(self, verb: str, path: str, /, **fields: Any) -> Any:
        """The one way to the repository's REST API: a single try, so for use inside `persist`.

        PyGithub's own objects are not used. Lazy ones fetch outside `persist`, and some calls lose GitHub's reason.
        """
        return self._request(verb, path, fields)[1]

    def send(self, verb: str, path: str, /, **fields: Any) -> Any:
        """A `call` that bears repeating, tried until GitHub answers."""
        return persist(lambda: self.call(verb, path, **fields))

    def find(self, path: str) -> Any:
        """None if there is no such thing."""
        try:
            return self.call("GET", path)
        except UnknownObjectException:
            return None

    def each(self, path: str, under: str | None = None, **filters: str) -> Iterator[Any]:
        """The items of a list, page by page. Some lists come `under` a key."""
        for page in count(1):
            found = self.call("GET", path, **filters, per_page=_PAGE, page=page)
            yield from (items := found[under] if under else found)
            if len(items) < _PAGE:
                return

    def location(self, path: str) -> str:
        """Where a download is redirected to."""
        return str(self._request("GET", path, {})[0]["location"])

    def _request(self, verb: str, path: str, fields: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        query, body = (fields, None) if verb == "GET" else (None, fields or None)
        return self._requester.requestJsonAndCheck(verb, f"/repos/{self.repository}/{quote(path)}", query, input=body)

    @cached_property
    def login(self) -> str:
        """The account that the token writes as."""
        requester = self._requester
        try:
            return str(persist(lambda: requester.requestJsonAndCheck("GET", "/user"))[1]["login"])
        except GitHubError as error:
            if not error.denied:
                raise
        # Only a person's token may ask REST who it is. An App's, such as the workflow's own, may ask GraphQL.
        _, answer = persist(lambda: requester.graphql_query("query { viewer { login } }", {}))
        return f"{answer['data']['viewer']['login'].removesuffix('[bot]')}[bot]"

    def pull(self, number: int) -> Pull:
        return Pull.model_validate(self.call("GET", f"pulls/{number}"))

    def own_comments(self, number: int) -> Iterator[Comment]:
        """This account's comments; anyone can write a marker. For use inside `persist`."""
        login = self.login
        return (comment for comment in self.comments(number) if comment.author == login)

    def comments(self, number: int) -> Iterator[Comment]:
        return map(Comment.model_validate, self.each(f"issues/{number}/comments"))

    def put_comment(self, number: int, marker: str, text: str) -> str:
        """Make this account's one comment that starts with `marker` say `text`, and give its address."""
        return self.revise_comment(number, marker, lambda _: text)

    def revise_comment(self, number: int, marker: str, revise: Callable[[Comment | None], str]) -> str:
        """As `put_comment`, with a text that is made from the present one. `revise` must bear repeating."""

        def put() -> str:
            comment = next((each for each in self.own_comments(number) if each.body.startswith(marker)), None)
            body = f"{marker}\n{revise(comment)}"
            if comment is None:
                return str(self.call("POST", f"issues/{number}/comments", body=body)["html_url"])
            if comment.body != body:
                self.call("PATCH", f"issues/comments/{comment.id}", body=body)
            return comment.url

        return persist(put)

    def set_status(self, sha: str, status: Status, *, attempts: int = ATTEMPTS) -> None:
        fields = {**asdict(status), "description": as_status(status.description)}
        given = {key: value for key, value in fields.items() if value}

        def arrived() -> bool:
            last = next((s for s in self.each(f"commits/{sha}/statuses") if s["context"] == status.context), None)
            return last is not None and all(last.get(key) == value for key, value in fields.items())

        write_once(lambda: self.call("POST", f"statuses/{sha}", **given), arrived, attempts=attempts)

    def compare(self, base: str, head: str) -> Divergence:
        return Divergence.model_validate(self.send("GET", f"compare/{base}...{head}"))
