"""What GitHub hands a workflow: an event's payload, and a checkout."""

import copy

from tests.support.openapi import published
from tests.support.project import Project


def example(event, action):
    """One of GitHub's real payloads, or an empty one where they have not been fetched."""
    hooks = published("webhooks-examples.json") or []
    payloads = (payload for hook in hooks if hook["name"] == event for payload in hook["examples"])
    return copy.deepcopy(next((payload for payload in payloads if payload.get("action") == action), {}))


def overlay(payload, changes):
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(payload.get(key), dict)
        payload[key] = overlay(payload[key], value) if nested else value
    return payload


def repo(full_name):
    owner, name = full_name.split("/")
    return {"full_name": full_name, "name": name, "owner": {"login": owner}, "default_branch": "main"}


def pull_request_event(
    repository, number, head_sha, base_sha, *, action="opened", head_ref="change", base_ref="main", fork=None
):
    """`fork` is the "owner/name" that the head comes from, when that is not `repository`."""
    pull = {
        "number": number,
        "head": {"sha": head_sha, "ref": head_ref, "repo": repo(fork or repository)},
        "base": {"sha": base_sha, "ref": base_ref, "repo": repo(repository)},
    }
    changes = {"action": action, "number": number, "pull_request": pull, "repository": repo(repository)}
    return overlay(example("pull_request", action), changes)


def comment_event(repository, comment, *, action="created", on_pull=True):
    """`comment` is one of `FakeGitHub.comments`."""
    issue = {"number": comment["issue"]} | ({"pull_request": {"url": "unused"}} if on_pull else {})
    changes = {"action": action, "issue": issue, "comment": comment, "repository": repo(repository)}
    payload = example("issue_comment", action)
    payload.get("issue", {}).pop("pull_request", None)
    return overlay(payload, changes)


def merge_group_event(repository, head_sha, base_sha, number=1):
    group = {"head_sha": head_sha, "base_sha": base_sha, "base_ref": "refs/heads/main"}
    group["head_ref"] = f"refs/heads/gh-readonly-queue/main/pr-{number}-{base_sha}"
    changes = {"action": "checks_requested", "merge_group": group, "repository": repo(repository)}
    return overlay(example("merge_group", "checks_requested"), changes)


def workflow_run_event(repository, run):
    """`run` is one of `FakeGitHub.runs`."""
    changes = {"action": "completed", "workflow_run": run, "repository": repo(repository)}
    return overlay(example("workflow_run", "completed"), changes)


def merge_commit(project, number=1, head="change", base="main"):
    """Make the test merge commit that GitHub keeps at `refs/pull/N/merge`, and give its id."""
    tree = project.git("merge-tree", "--write-tree", base, head)
    merge = project.git("commit-tree", tree, "-p", base, "-p", head, "-m", f"Merge {head} into {base}")
    project.git("update-ref", f"refs/pull/{number}/merge", merge)
    project.git("update-ref", f"refs/pull/{number}/head", head)
    return merge


def checkout(project, workspace, ref, *, origin=None, depth=1):
    """Check `ref` out as actions/checkout does: shallow, detached, no credentials kept.

    `origin` is where later fetches go: `FakeGitHub.clone_url`, or by default the project's folder.
    """
    clone = Project(workspace)
    source = project.root.as_uri()
    clone.git("remote", "add", "origin", origin or source)
    clone.git("fetch", "-q", "--no-tags", f"--depth={depth}", source, ref)
    clone.git("-c", "filter.lfs.process=git-lfs filter-process --skip", "checkout", "-q", "--detach", "FETCH_HEAD")
    return clone


def merge_checkout(project, workspace, number=1, head="change", base="main", *, origin=None):
    """The workspace of a `pull_request` run, as a `Project`: the test merge commit, at depth 1."""
    merge_commit(project, number, head, base)
    return checkout(project, workspace, f"refs/pull/{number}/merge", origin=origin)
