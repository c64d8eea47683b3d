"""What the fake GitHub stands on: a loopback server, routes, and git's own HTTP backend."""

import json
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support.project import clean_environment
from tests.support.servers import in_background


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict = field(repr=False)
    raw: bytes = field(repr=False)
    status: int | None = None
    """What the server answered."""

    @property
    def body(self):
        return json.loads(self.raw) if self.raw else None


@dataclass
class Reply:
    status: int
    """0 hangs up without a word."""
    body: Any = None
    headers: dict = field(default_factory=dict)


def refusal(status, message, headers=None):
    return Reply(status, {"message": message, "status": str(status)}, headers or {})


@dataclass(frozen=True)
class Route:
    verb: str
    template: str
    """The path as GitHub's OpenAPI description spells it."""
    needs: str | None
    """The permission that a token must have for writing."""

    def match(self, request):
        # A branch's name may hold slashes.
        pattern = re.sub(r"\{(ref|basehead)\}", r"(?P<\1>.+)", self.template)
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)
        found = self.verb == request.method and re.fullmatch(pattern, request.path)
        return {name: unquote(value) for name, value in found.groupdict().items()} if found else None


def route(verb, template, needs=None):
    """Marks a method as the handler of one operation. It gets the request and the path's parameters."""

    def mark(handler):
        handler.route = Route(verb, template, needs)
        return handler

    return mark


def page(url, request, items):
    """One page of a list, with GitHub's `Link` header."""
    size = min(int(request.query.get("per_page", 30)), 100)
    number = int(request.query.get("page", 1))
    last = -(-len(items) // size)
    links = [
        f'<{url}{request.path}?{urlencode(request.query | {"page": to})}>; rel="{rel}"'
        for rel, to in (("next", number + 1), ("last", last))
    ]
    headers = {"Link": ", ".join(links)} if number < last else {}
    return Reply(200, items[(number - 1) * size : number * size], headers)


def git_backend(root, path, request):
    """Serves a fetch or a push for the repository at `root`. As on GitHub, any commit may be asked for by its id."""
    env = clean_environment(
        GIT_PROJECT_ROOT=str(root),
        GIT_HTTP_EXPORT_ALL="1",
        GIT_PROTOCOL=request.headers.get("git-protocol", ""),
        PATH_INFO=f"/.git{path}",
        QUERY_STRING=urlencode(request.query),
        REQUEST_METHOD=request.method,
        CONTENT_TYPE=request.headers.get("content-type", ""),
        HTTP_CONTENT_ENCODING=request.headers.get("content-encoding", ""),
    )
    command = ["git", "-c", "uploadpack.allowAnySHA1InWant=true", "-c", "http.receivepack=true", "http-backend"]
    done = subprocess.run(command, input=request.raw, env=env, capture_output=True)
    head, _, body = done.stdout.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Reply(int(headers.pop("Status", "200")[:3]), body, headers)


def lfs_backend(root, url, request):
    """Serves downloads of the Git LFS objects at `root`, by the batch API at `url`."""
    if request.method == "GET":
        oid = request.path.rpartition("/")[2]
        return Reply(200, (root / ".git/lfs/objects" / oid[:2] / oid[2:4] / oid).read_bytes())
    objects = [each | {"actions": {"download": {"href": f"{url}/{each['oid']}"}}} for each in request.body["objects"]]
    return Reply(200, {"objects": objects}, {"Content-Type": "application/vnd.git-lfs+json"})


@contextmanager
def serving(answer):
    """Runs `answer(Request) -> Reply` on a free port of 127.0.0.1, and gives the address."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url = urlsplit(self.path)
            raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
            reply = answer(Request(self.command, url.path, dict(parse_qsl(url.query)), headers, raw))
            if reply.status == 0:
                return
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            defaults = {"Content-Type": "application/json; charset=utf-8", "Content-Length": len(body)}
            for name, value in (defaults | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond

        def log_message(self, *args):
            pass

    with in_background(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        yield f"http://127.0.0.1:{server.server_port}"
