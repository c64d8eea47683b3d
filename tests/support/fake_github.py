"""A stateful GitHub on 127.0.0.1, with the limits and refusals of the real one.

    with FakeGitHub(project) as github:
        ...  # point GITHUB_API_URL and GITHUB_SERVER_URL at github.url
        [comment] = github.comments

Leaving the block fails the test if a request departed from GitHub's OpenAPI description. To add an operation,
add a method with `@route`.
"""

import base64
import inspect
import itertools
import threading
from contextlib import ExitStack
from dataclasses import dataclass

from tests.support import openapi
from tests.support.fake_actions import DOWNLOADS, FakeActions
from tests.support.fake_http import Reply, git_backend, lfs_backend, page, refusal, route, serving
from tests.support.fake_repository import FakeRepository

ACTIONS_BOT = "github-actions[bot]"
REPO = "/repos/{owner}/{repo}"
NOT_ACCESSIBLE = "Resource not accessible by integration"


@dataclass(frozen=True)
class Account:
    login: str
    writes: frozenset

    @property
    def is_app(self):
        return self.login.endswith("[bot]")


@dataclass
class Fault:
    reply: Reply
    after: bool
    matching: str
    skip: int
    times: int


class FakeGitHub(FakeActions, FakeRepository):
    """Given a `Project`, it also serves that repository, as a private one, at `clone_url`."""

    def __init__(self, project=None, repository="owner/name"):
        self.project = project
        self.repository = repository
        self.comments = []
        """Dicts with `id`, `body`, `user` ({login, type}), `issue` (its number) and `html_url`."""
        self.statuses = []
        """Dicts with `sha`, `state`, `context`, `description` and `target_url`, oldest first."""
        self.requests = []
        """Every `Request` to the API."""
        self.violations = []
        self._accounts = {}
        self._faults = []
        self._others = {}
        self._ids = itertools.count(1001)
        self._lock = threading.Lock()
        self._exit = ExitStack()
        self.token = self.issue_token()
        self.read_only_token = self.issue_token(writes=())
        FakeActions.__init__(self)
        FakeRepository.__init__(self)

    def __enter__(self):
        self.url = self._exit.enter_context(serving(self._answer))
        self.clone_url = f"{self.url}/{self.repository}"
        return self

    def __exit__(self, kind, *_):
        self._exit.close()
        assert kind or not self.violations, self.violations

    def issue_token(self, login=ACTIONS_BOT, writes=("pull-requests", "statuses")):
        """A workflow's token; an App's for another login that ends in `[bot]`; else a personal one."""
        token = f"fake-token-{next(self._ids)}"
        self._accounts[token] = Account(login, frozenset(writes))
        return token

    def serve(self, project, repository, token):
        """Serve another private repository, such as a submodule's, to this token alone. Gives its address."""
        self._others[repository] = (project, [token])
        return f"{self.url}/{repository}"

    @staticmethod
    def basic(token):
        return base64.b64encode(f"x-access-token:{token}".encode()).decode()

    def fail(self, status=502, *, at=1, times=1, after=False, matching="", message="Failed", headers=None):
        """Fail from the `at`-th coming request whose "VERB /path" holds `matching`.

        With `after`, the request takes effect first. Status 0 hangs up.
        """
        self._faults.append(Fault(refusal(status, message, headers), after, matching, at - 1, times))

    def add_comment(self, issue, body, login):
        number, now = next(self._ids), self.now()
        self.comments.append(
            {
                "id": number,
                "issue": issue,
                "created_at": now,
                "updated_at": now,
                "body": body,
                "user": {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"},
                "url": f"{self.url}/repos/{self.repository}/issues/comments/{number}",
                "html_url": f"{self.clone_url}/pull/{issue}#issuecomment-{number}",
            }
        )
        return self.comments[-1]

    def _answer(self, request):
        for name, (project, tokens) in (self._others | {self.repository: (self.project, self._accounts)}).items():
            if request.path.startswith(f"/{name}"):
                return self._serve_git(request, name, project, tokens)
        if request.path.startswith(DOWNLOADS):
            return self._serve_download(request)
        with self._lock:
            self.requests.append(request)
            fault = self._fault_for(request)
            reply = self._dispatch(request) if fault is None or fault.after else None
            reply = fault.reply if fault else reply
            request.status = reply.status
            return reply

    def _fault_for(self, request):
        for fault in self._faults:
            if fault.times and fault.matching in f"{request.method} {request.path}":
                if not fault.skip:
                    fault.times -= 1
                    return fault
                fault.skip -= 1
        return None

    def _account(self, request):
        return self._accounts.get(request.headers.get("authorization", "").rpartition(" ")[2])

    def _dispatch(self, request):
        for _, handler in inspect.getmembers(self, lambda member: hasattr(member, "route")):
            if (parameters := handler.route.match(request)) is not None:
                return self._handle(handler, request, parameters)
        self.violations.append(f"{request.method} {request.path}: the fake has no such route")
        return refusal(404, "Not Found")

    def _handle(self, handler, request, parameters):
        operation = handler.route
        if operation.template != "/graphql":
            found = openapi.violations(operation.verb, operation.template, request.query, request.body)
            self.violations += [f"{request.method} {request.path}: {problem}" for problem in found]
            if found:
                return refusal(422, "Invalid request")
        if (account := self._account(request)) is None:
            return refusal(401, "Bad credentials")
        if "repo" in parameters and f"{parameters.pop('owner')}/{parameters.pop('repo')}" != self.repository:
            return refusal(404, "Not Found")
        if operation.needs and operation.needs not in account.writes:
            return refusal(403, NOT_ACCESSIBLE)
        return handler(request, **parameters)

    def _serve_git(self, request, name, project, tokens):
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic" or secret not in map(self.basic, tokens):
            return refusal(401, "Bad credentials", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        path = request.path.removeprefix(f"/{name}").removeprefix(".git")
        if path.startswith("/info/lfs/"):
            return lfs_backend(project.root, f"{self.url}/{name}.git/info/lfs/objects", request)
        if "git-receive-pack" in (path[1:], request.query.get("service")):
            account = next((each for token, each in self._accounts.items() if self.basic(token) == secret), None)
            if not (account and "contents" in account.writes):
                return refusal(403, "Write access to repository not granted.")
        return git_backend(project.root, path, request)

    @route("GET", "/user")
    def _user(self, request):
        account = self._account(request)
        return refusal(403, NOT_ACCESSIBLE) if account.is_app else Reply(200, {"login": account.login})

    @route("POST", "/graphql")
    def _viewer(self, request):
        if "".join(request.body["query"].split()) != "query{viewer{login}}":
            return Reply(200, {"errors": [{"message": "The fake knows only the viewer's login"}]})
        return Reply(200, {"data": {"viewer": {"login": self._account(request).login}}})

    @route("GET", REPO + "/issues/{issue_number}/comments")
    def _list_comments(self, request, issue_number):
        return page(self.url, request, [c for c in self.comments if c["issue"] == int(issue_number)])

    @route("POST", REPO + "/issues/{issue_number}/comments", needs="pull-requests")
    def _create_comment(self, request, issue_number):
        body, login = request.body["body"], self._account(request).login
        return _unfit_comment(body) or Reply(201, self.add_comment(int(issue_number), body, login))

    @route("PATCH", REPO + "/issues/comments/{comment_id}", needs="pull-requests")
    def _edit_comment(self, request, comment_id):
        # Whoever may write can edit anyone's comment: nothing stops a client that picks the wrong one.
        comment = next((c for c in self.comments if c["id"] == int(comment_id)), None)
        if comment is None:
            return refusal(404, "Not Found")
        if unfit := _unfit_comment(request.body["body"]):
            return unfit
        comment.update(body=request.body["body"], updated_at=self.now())
        return Reply(200, comment)

    @route("GET", REPO + "/commits/{ref}/statuses")
    def _list_statuses(self, request, ref):
        return page(self.url, request, [s for s in reversed(self.statuses) if s["sha"] == ref])

    @route("POST", REPO + "/statuses/{sha}", needs="statuses")
    def _create_status(self, request, sha):
        description = request.body.get("description") or ""
        if len(description) > 140:
            return refusal(422, "Validation Failed: description is too long (maximum is 140 characters)")
        if any(ord(character) > 0xFFFF for character in description):
            return refusal(422, "Validation Failed: description doesn't accept 4-byte Unicode")
        defaults = {"context": "default", "description": None, "target_url": None}
        self.statuses.append({"id": next(self._ids), "sha": sha, **defaults, **request.body})
        return Reply(201, self.statuses[-1])


def _unfit_comment(body):
    if not body.strip():
        return refusal(422, "Validation Failed: Body cannot be blank")
    if len(body) > 65_536:
        return refusal(422, "Validation Failed: Body is too long (maximum is 65536 characters)")
    return None
