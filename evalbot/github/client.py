"""The calls that evalbot makes to GitHub. Each is retried, and none writes twice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from github import Auth, Github
from github.CommitStatus import CommitStatus
from github.GithubObject import NotSet
from github.IssueComment import IssueComment
from github.PaginatedList import PaginatedList

from evalbot.github.retrying import ATTEMPTS, GitHubError, persist
from evalbot.report.summary import as_status

State = Literal["pending", "success", "failure", "error"]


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
            per_page=100,
            lazy=True,
            # PyGithub's own retry repeats a POST that may have taken effect.
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        self.repo = github.get_repo(repository)
        """Lazy: wrap each use of this and of `requester` in `persist`."""
        self.requester = github.requester

    @cached_property
    def login(self) -> str:
        """The account that the token writes as."""
        requester = self.requester
        try:
            return str(persist(lambda: requester.requestJsonAndCheck("GET", "/user"))[1]["login"])
        except GitHubError as error:
            if not error.denied:
                raise
        # Only a person's token may ask REST who it is. An App's, such as the workflow's own, may ask GraphQL.
        _, answer = persist(lambda: requester.graphql_query("query { viewer { login } }", {}))
        return f"{answer['data']['viewer']['login'].removesuffix('[bot]')}[bot]"

    def own_comments(self, number: int) -> Iterator[IssueComment]:
        """This account's comments; anyone can write a marker. Lazy, so for use inside `persist`."""
        login = self.login
        return (each for each in self.repo.get_issue(number).get_comments() if each.user and each.user.login == login)

    def put_comment(self, number: int, marker: str, text: str) -> str:
        """Make this account's one comment that starts with `marker` say `text`, and give its address."""
        return self.revise_comment(number, marker, lambda _: text)

    def revise_comment(self, number: int, marker: str, revise: Callable[[IssueComment | None], str]) -> str:
        """As `put_comment`, with a text that is made from the present one. `revise` must bear repeating."""

        def put() -> str:
            comment = next((each for each in self.own_comments(number) if each.body.startswith(marker)), None)
            body = f"{marker}\n{revise(comment)}"
            if comment is None:
                return self.repo.get_issue(number).create_comment(body).html_url
            if comment.body != body:
                comment.edit(body)
            return comment.html_url

        return persist(put)

    def set_status(self, sha: str, status: Status, *, attempts: int = ATTEMPTS) -> None:
        commit, description = self.repo.get_commit(sha), as_status(status.description)
        sent = False

        def arrived() -> bool:
            # `commit.get_statuses()` asks a legacy route, which GitHub's API description has dropped.
            statuses = PaginatedList(CommitStatus, commit.requester, f"{commit.url}/statuses", None)
            last = next((each for each in statuses if each.context == status.context), None)
            wanted = (status.state, description, status.target_url)
            return last is not None and (last.state, last.description, last.target_url) == wanted

        def send() -> None:
            nonlocal sent
            if not (sent and arrived()):
                sent = True
                commit.create_status(status.state, status.target_url or NotSet, description, status.context)

        persist(send, attempts=attempts)

    def merge_base(self, base: str, head: str) -> str:
        return persist(lambda: self.repo.compare(base, head).merge_base_commit.sha)
