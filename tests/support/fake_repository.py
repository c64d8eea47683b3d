"""The fake GitHub's git data, pull requests and issues. Branches and commits are those of the real project."""

import base64
import os
import subprocess
import tempfile

from tests.support.fake_http import Reply, page, refusal, route
from tests.support.project import clean_environment

REPO = "/repos/{owner}/{repo}"
NOT_PERMITTED = "GitHub Actions is not permitted to create or approve pull requests."
FILE_STATES = {"A": "added", "D": "removed"}


class FakeRepository:
    """A mixin of `FakeGitHub`. Pull request 1, from `change` into `main`, is open from the start."""

    def __init__(self):
        self.pulls = []
        """Dicts as GitHub gives them, oldest first. An open one's `head.sha` is renewed whenever it is asked for."""
        self.issues = []
        self.actions_may_open_pulls = True
        self._git_env = clean_environment()
        self.open_pull()

    def open_pull(self, head="change", base="main", user="author", fork=None, title="A change", body=""):
        """`fork` is an "owner/name"; its branch still lives in the project. One open pull request a branch."""
        pull = next((p for p in self.pulls if (p["state"], p["head"]["ref"]) == ("open", head)), None)
        if pull is None:
            pull = {"number": self._next_number(), "state": "open", "merged_at": None, "merge_commit_sha": None}
            self.pulls.append(pull)
        pull |= {"title": title, "body": body, "user": _user(user)}
        pull |= {"head": _end(fork or self.repository, head), "base": _end(self.repository, base)}
        return self._live(pull)

    def merge_pull(self, number, squash=False):
        """Merge as the button does, leaving the branch behind. Gives the base's new tip."""
        pull = self._pull(number)
        head, base, ref = pull["head"]["sha"], pull["base"]["sha"], f"refs/heads/{pull['base']['ref']}"
        tree = self.project.git("merge-tree", "--write-tree", base, head)
        parents = ["-p", base] if squash else ["-p", base, "-p", head]
        merge = self.project.git("commit-tree", tree, *parents, "-m", f"{pull['title']} (#{number})")
        self._move(ref, merge)
        pull |= {"state": "closed", "merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": merge}
        return merge

    def _next_number(self):
        return len(self.pulls) + len(self.issues) + 1

    def _pull(self, number):
        return next((self._live(pull) for pull in self.pulls if pull["number"] == int(number)), None)

    def _live(self, pull):
        if pull["state"] == "open":
            for end in (pull["head"], pull["base"]):
                end["sha"] = self._resolve(f"refs/heads/{end['ref']}") or end["sha"]
        return self._addressed(pull, "pulls", "pull")

    def _addressed(self, item, api, web):
        if url := getattr(self, "url", None):
            item["url"] = f"{url}/repos/{self.repository}/{api}/{item['number']}"
            item["html_url"] = f"{url}/{self.repository}/{web}/{item['number']}"
        return item

    def _git_bytes(self, *args, stdin=b"", **env):
        """What git prints, or None where it fails."""
        if self.project is None:
            return None
        env = self._git_env | env
        done = subprocess.run(["git", *args], cwd=self.project.root, env=env, input=stdin, capture_output=True)
        return None if done.returncode else done.stdout

    def _git(self, *args, **more):
        printed = self._git_bytes(*args, **more)
        return None if printed is None else printed.decode().strip()

    def _resolve(self, name):
        return self._git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def _move(self, ref, sha):
        if self._git("symbolic-ref", "--quiet", "HEAD") == ref:
            self.project.git("reset", "-q", "--hard", sha)
        else:
            self.project.git("update-ref", ref, sha)

    def _log(self, *revisions):
        """Commits, oldest first."""
        printed = self._git("log", "-z", "--reverse", "--topo-order", "--format=%H%n%T%n%P%n%an%n%B", *revisions)
        records = (record.split("\n", 4) for record in (printed or "").split("\0") if record)
        return [
            {
                "sha": sha,
                "author": _user(author),
                "parents": [{"sha": parent} for parent in parents.split()],
                "commit": {"message": message.strip(), "tree": {"sha": tree}},
            }
            for sha, tree, parents, author, message in records
        ]

    @route("GET", REPO + "/compare/{basehead}")
    def _compare(self, request, basehead):
        base, head = basehead.split("...")
        if None in (self._git("cat-file", "-t", base), self._git("cat-file", "-t", head)):
            return refusal(404, "Not Found")
        if (merge_base := self._git("merge-base", base, head)) is None:
            return refusal(404, f"No common ancestor between {base} and {head}.")
        commits, behind = self._log(f"{base}..{head}"), int(self._git("rev-list", "--count", f"{head}..{base}"))
        fields = self._git("diff-tree", "-r", "-z", merge_base, head).split("\0")
        files = [
            {"filename": name, "sha": facts.split()[3], "status": FILE_STATES.get(facts[-1], "modified")}
            for facts, name in zip(fields[::2], fields[1::2], strict=False)
        ]
        status = [["identical", "behind"], ["ahead", "diverged"]][bool(commits)][bool(behind)]
        counts = {"status": status, "ahead_by": len(commits), "behind_by": behind, "total_commits": len(commits)}
        lists = {"commits": commits[-250:], "files": files[:300]}
        return Reply(200, {"merge_base_commit": {"sha": merge_base}, **counts, **lists})

    @route("GET", REPO + "/git/blobs/{file_sha}")
    def _get_blob(self, request, file_sha):
        content = self._git_bytes("cat-file", "blob", file_sha)
        return refusal(404, "Not Found") if content is None else Reply(200, {"sha": file_sha, **_encoded(content)})

    @route("POST", REPO + "/git/trees", needs="contents")
    def _create_tree(self, request):
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}{os.sep}index"}
            if self._git("read-tree", request.body.get("base_tree", "--empty"), **index) is None:
                return refusal(422, "base_tree is not a valid tree oid")
            for entry in request.body["tree"]:
                blob = self._git("hash-object", "-w", "--stdin", stdin=entry["content"].encode())
                self._git("update-index", "--add", "--cacheinfo", entry["mode"], blob, entry["path"], **index)
            return Reply(201, {"sha": self._git("write-tree", **index)})

    @route("GET", REPO + "/git/commits/{commit_sha}")
    def _get_git_commit(self, request, commit_sha):
        for found in self._log("-1", commit_sha):
            return Reply(200, {"sha": found["sha"], "parents": found["parents"], **found["commit"]})
        return refusal(404, "Not Found")

    @route("POST", REPO + "/git/commits", needs="contents")
    def _create_git_commit(self, request):
        body, login = request.body, self._account(request).login
        parents = [word for parent in body.get("parents", []) for word in ("-p", parent)]
        sha = self._git("commit-tree", body["tree"], *parents, stdin=body["message"].encode(), GIT_AUTHOR_NAME=login)
        return Reply(201, {"sha": sha}) if sha else refusal(422, "Tree or parent SHA does not exist")

    @route("GET", REPO + "/git/ref/{ref}")
    def _get_ref(self, request, ref):
        sha = self._resolve(f"refs/{ref}")
        return Reply(200, _reference(f"refs/{ref}", sha)) if sha else refusal(404, "Not Found")

    @route("POST", REPO + "/git/refs", needs="contents")
    def _create_ref(self, request):
        ref, sha = request.body["ref"], request.body["sha"]
        if self._resolve(ref):
            return refusal(422, "Reference already exists")
        if self._git("update-ref", ref, sha) is None:
            return refusal(422, "Reference update failed")
        return Reply(201, _reference(ref, sha))

    @route("PATCH", REPO + "/git/refs/{ref}", needs="contents")
    def _update_ref(self, request, ref):
        ref, sha = f"refs/{ref}", request.body["sha"]
        if not self._resolve(ref):
            return refusal(422, "Reference does not exist")
        if not request.body.get("force") and self._git("merge-base", "--is-ancestor", ref, sha) is None:
            return refusal(422, "Update is not a fast forward")
        self._move(ref, sha)
        return Reply(200, _reference(ref, sha))

    @route("GET", REPO + "/commits/{commit_sha}/pulls")
    def _list_pulls_of_commit(self, request, commit_sha):
        return page(self.url, request, [self._live(p) for p in self.pulls if p["merge_commit_sha"] == commit_sha])

    @route("GET", REPO + "/pulls")
    def _list_pulls(self, request):
        pulls = [
            self._live(pull)
            for pull in _in_state(self.pulls, request)
            if request.query.get("head") in (None, pull["head"]["label"])
            and request.query.get("base") in (None, pull["base"]["ref"])
        ]
        return page(self.url, request, pulls)

    @route("GET", REPO + "/pulls/{pull_number}")
    def _get_pull(self, request, pull_number):
        pull = self._pull(pull_number)
        return Reply(200, pull | {"merged": bool(pull["merged_at"])}) if pull else refusal(404, "Not Found")

    @route("POST", REPO + "/pulls", needs="pull-requests")
    def _create_pull(self, request):
        body, login = request.body, self._account(request).login
        if login == "github-actions[bot]" and not self.actions_may_open_pulls:
            return refusal(403, NOT_PERMITTED)
        if any((pull["state"], pull["head"]["ref"]) == ("open", body["head"]) for pull in self.pulls):
            return refusal(422, f"Validation Failed: A pull request already exists for {body['head']}.")
        if not self._log(f"{body['base']}..{body['head']}"):
            return refusal(422, f"Validation Failed: No commits between {body['base']} and {body['head']}")
        words = {"title": body["title"], "body": body.get("body")}
        return _unfit(body) or Reply(201, self.open_pull(body["head"], body["base"], login, **words))

    @route("PATCH", REPO + "/pulls/{pull_number}", needs="pull-requests")
    def _edit_pull(self, request, pull_number):
        return _edited(self._pull(pull_number), request.body)

    @route("GET", REPO + "/issues")
    def _list_issues(self, request):
        pulls = [pull | {"pull_request": {}} for pull in self.pulls]
        both = sorted(self.issues + pulls, key=lambda item: item["number"])
        creator = request.query.get("creator")
        return page(self.url, request, [i for i in _in_state(both, request) if creator in (None, i["user"]["login"])])

    def open_issue(self, title, body, user):
        issue = {"number": self._next_number(), "state": "open", "title": title, "body": body, "user": _user(user)}
        self.issues.append(self._addressed(issue, "issues", "issues"))
        return issue

    @route("POST", REPO + "/issues", needs="issues")
    def _create_issue(self, request):
        body, login = request.body, self._account(request).login
        return _unfit(body) or Reply(201, self.open_issue(body["title"], body.get("body"), login))

    @route("PATCH", REPO + "/issues/{issue_number}", needs="issues")
    def _edit_issue(self, request, issue_number):
        return _edited(next((i for i in self.issues if i["number"] == int(issue_number)), None), request.body)


def _user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _end(repository, ref):
    owner, name = repository.split("/")
    repo = {"full_name": repository, "name": name, "owner": {"login": owner}}
    return {"ref": ref, "label": f"{owner}:{ref}", "sha": None, "repo": repo}


def _reference(ref, sha):
    return {"ref": ref, "object": {"type": "commit", "sha": sha}}


def _encoded(content):
    return {"encoding": "base64", "content": base64.encodebytes(content).decode()}


def _in_state(items, request):
    """Newest first, as GitHub lists them."""
    return [item for item in reversed(items) if request.query.get("state", "open") in ("all", item["state"])]


def _unfit(fields):
    for name, most in (("title", 256), ("body", 65_536)):
        if len(fields.get(name) or "") > most:
            return refusal(422, f"Validation Failed: {name} is too long (maximum is {most} characters)")
    return None


def _edited(item, changes):
    if item is None:
        return refusal(404, "Not Found")
    if unfit := _unfit(changes):
        return unfit
    item.update(changes)
    return Reply(200, item)
