"""A GitHub that is not of our own making, as far as there is one.

The `emulate` server has the comments. Its pull requests do not follow a branch, so they go to our fake, as do
statuses, GraphQL and git.
"""

import json
import re
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from tests.support.fake_github import ACTIONS_BOT, FakeGitHub
from tests.support.fake_http import Reply, Request, serving
from tests.support.tools import installed, program

EMULATED = re.compile(r"/repos/[^/]+/[^/]+/issues\b")
OWNER_TOKEN = "owner-token"


@dataclass
class EmulatedGitHub:
    url: str
    emulator: str
    fake: FakeGitHub

    def call(self, verb, path, body=None):
        """Ask the emulator itself about the repository, as its owner."""
        headers = {"authorization": f"token {OWNER_TOKEN}", "content-type": "application/json"}
        raw = json.dumps(body).encode() if body else b""
        request = Request(verb, f"/repos/{self.fake.repository}{path}", {}, headers, raw)
        reply = forward(request, self.emulator)
        assert reply.status < 300, reply.body
        return json.loads(reply.body)

    def open_pull_request(self, head="change", base="main"):
        tip = self.call("GET", f"/git/ref/heads/{base}")["object"]["sha"]
        self.call("POST", "/git/refs", {"ref": f"refs/heads/{head}", "sha": tip})
        return self.call("POST", "/pulls", {"title": "Change", "head": head, "base": base})["number"]

    def comments(self, number):
        return self.call("GET", f"/issues/{number}/comments")


def forward(request, url):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        target = f"{request.path}?{urlencode(request.query)}"
        connection.request(request.method, target, request.raw or None, request.headers)
        response = connection.getresponse()
        kept = ("Content-Type", "Link", "WWW-Authenticate")
        headers = {name: value for name in kept if (value := response.getheader(name))}
        return Reply(response.status, response.read(), headers)


@contextmanager
def emulated_github(project, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    emulator = f"http://127.0.0.1:{port}"

    def front(request):
        return forward(request, emulator if EMULATED.match(request.path) else fake.url)

    with FakeGitHub(project) as fake, serving(front) as url, _emulate(fake, port, url, folder):
        yield EmulatedGitHub(url, emulator, fake)


@contextmanager
def _emulate(fake, port, public_url, folder):
    owner, name = fake.repository.split("/")
    seed, log = folder / "seed.json", folder / "emulate.log"
    users = [{"login": owner}, {"login": ACTIONS_BOT}]
    repos = [{"owner": owner, "name": name, "auto_init": True}]
    logins = {fake.token: ACTIONS_BOT, OWNER_TOKEN: owner}
    tokens = {token: {"login": login, "scopes": ["repo"]} for token, login in logins.items()}
    seed.write_text(json.dumps({"tokens": tokens, "github": {"users": users, "repos": repos}}))
    script = installed("node_modules/emulate/dist/index.js")
    command = [program("node"), script, "start", "--service", "github", "--seed", seed]
    command += ["--host", "127.0.0.1", "--port", str(port), "--base-url", public_url]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 60
            while not _listening(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield
        finally:
            server.kill()


def _listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
