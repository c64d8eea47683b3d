#!/usr/bin/env python3
"""Publish the commit that is checked out, as the tag in GITHUB_REF_NAME. See docs/development.md.

It needs git, buildah and qemu-user-static, a runner's GITHUB_* variables, GITHUB_TOKEN, and the container registry's
host in REGISTRY.
"""

import base64
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)((?:a|b|rc)\d+)?")
ARCHITECTURES = ("amd64", "arm64")
PYTHON = "/opt/evalbot/bin/python"
BOT = {"NAME": "github-actions[bot]", "EMAIL": "41898282+github-actions[bot]@users.noreply.github.com"}


class Stop(Exception):
    """The release cannot go on. The message says what to do."""


def run(*command: str | Path, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Give what the command prints. Its errors go to the log."""
    done = subprocess.run(command, input=stdin, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise Stop(f"{done.stdout}`{' '.join(map(str, command))}` exited with {done.returncode}.")
    return done.stdout.strip()


def basic(user: str, password: str) -> str:
    return base64.b64encode(f"{user}:{password}".encode()).decode()


@dataclass(frozen=True)
class GitHub:
    server_url: str
    api_url: str
    repository: str
    token: str = field(repr=False)

    def git(self, verb: str, *args: str) -> str:
        """Run a git command that talks to the repository."""
        header = f"Authorization: Basic {basic('x-access-token', self.token)}"
        env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": header}
        return run("git", verb, f"{self.server_url}/{self.repository}", *args, env=env)

    def fetch_tag(self, tag: str) -> str:
        """What the tag points to there, or nothing if there is no such tag."""
        target = self.git("ls-remote", f"refs/tags/{tag}").partition("\t")[0]
        if target:
            self.git("fetch", "--quiet", "--no-tags", target)
        return target

    def call(self, verb: str, url: str, body: Mapping[str, Any] | bytes | None = None) -> Any:
        kind = "application/zip" if isinstance(body, bytes) else "application/json"
        data = json.dumps(body).encode() if isinstance(body, Mapping) else body
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        try:
            with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=verb), timeout=60) as reply:
                return json.loads(reply.read() or "null")
        except OSError as error:
            reason = error.read().decode(errors="replace") if isinstance(error, urllib.error.HTTPError) else ""
            raise Stop(f"{verb} {url} failed: {error} {reason}") from None


def version_at(commit: str) -> re.Match[str]:
    version = tomllib.loads(run("git", "show", f"{commit}:pyproject.toml"))["project"]["version"]
    if not (found := VERSION.fullmatch(version)):
        raise Stop(f"pyproject.toml has the version {version}. Write it as 1.2.3, or as 1.2.3rc1 for a pre-release.")
    return found


def numbers(version: re.Match[str]) -> list[int]:
    return [int(number) for number in version.group(1, 2, 3)]


def notes_for(version: re.Match[str]) -> str:
    """The changelog's section. A pre-release has that of the version that it leads to."""
    heading = "## " + ".".join(version.group(1, 2, 3))
    changelog = run("git", "show", "HEAD:CHANGELOG.md")
    if not (found := re.search(rf"^{re.escape(heading)}\n(.*?)(?=^## |\Z)", changelog, re.M | re.S)):
        raise Stop(f"CHANGELOG.md has no section `{heading}`. Add it, and tag that commit.")
    return found[1].strip()


def build_and_test(image: str, source_url: str, folder: Path) -> Path:
    """Build the images and the wheel from the committed files, run the demo on each, and give the wheel.

    `image` becomes a list of one image for each architecture, from which a runner pulls its own.
    """
    source = folder / "source"
    run("git", "checkout-index", "--all", f"--prefix={source}/")
    label = f"--label=org.opencontainers.image.source={source_url}"  # by which GitHub ties it to the repository
    run("buildah", "manifest", "create", image)
    for architecture in ARCHITECTURES:
        platform, name = f"--platform=linux/{architecture}", f"{image}-{architecture}"
        run("buildah", "build", platform, "--build-arg=BYTECODE=1", label, f"--tag={name}", source)
        with container_of(image, architecture, source) as inside:
            check_demo(inside, f"image for {architecture}")
        run("buildah", "manifest", "add", image, f"containers-storage:{name}")

    with container_of(image, ARCHITECTURES[0], source) as inside:
        # The image has the locked build backend, so building the wheel there downloads nothing.
        pip = [*inside, "python", "-m", "pip", "--python", PYTHON]
        offline = ["--no-deps", "--no-index", "--no-build-isolation"]
        run(*pip, "wheel", *offline, "--wheel-dir=/source", "/source")
        [wheel] = source.glob("*.whl")
        run(*pip, "install", *offline, "--force-reinstall", f"/source/{wheel.name}")
        check_demo(inside, "wheel")
    return wheel


@contextmanager
def container_of(image: str, architecture: str, source: Path) -> Iterator[list[str]]:
    """Give the start of a command that runs in a new container."""
    container = run("buildah", "from", "--pull-never", f"--platform=linux/{architecture}", f"{image}-{architecture}")
    try:
        yield ["buildah", "run", f"--volume={source}:/source", container, "--"]
    finally:
        run("buildah", "rm", container)


def check_demo(inside: list[str], name: str) -> None:
    shown = run(*inside, PYTHON, "-I", "-m", "evalbot", "demo", "--out=/tmp/demo")
    if json.loads(run(*inside, "cat", "/tmp/demo/result.json"))["verdict"] != "fail":
        raise Stop(f"{shown}\nThe {name} did not catch the demo's harmful change.")


def push_image(image: str, user: str, token: str, folder: Path) -> str:
    """Push the list with its images, and give its name by digest."""
    login, digest = folder / "login.json", folder / "digest"
    login.write_text(json.dumps({"auths": {image.partition("/")[0]: {"auth": basic(user, token)}}}))
    options = ["--all", f"--authfile={login}", f"--digestfile={digest}"]
    run("buildah", "manifest", "push", *options, image, f"docker://{image}")
    return f"{image.rpartition(':')[0]}@{digest.read_text().strip()}"


def publish_wheel(github: GitHub, version: re.Match[str], notes: str, wheel: Path) -> None:
    """The release stays a draft until it has the wheel, since a published one may be immutable."""
    tag, releases = f"v{version[0]}", f"{github.api_url}/repos/{github.repository}/releases"
    pages = (github.call("GET", f"{releases}?per_page=100&page={page}") for page in itertools.count(1))
    found = (release for page in itertools.takewhile(bool, pages) for release in page if release["tag_name"] == tag)
    draft = {"tag_name": tag, "name": tag, "body": notes, "draft": True, "prerelease": bool(version[4])}
    release = next(found, None) or github.call("POST", releases, draft)
    asset = next((asset for asset in release["assets"] if asset["name"] == wheel.name), None)
    if asset is None or asset["state"] != "uploaded":
        if asset:
            github.call("DELETE", asset["url"])  # an upload that broke off still holds the name
        github.call("POST", f"{release['upload_url'].partition('{')[0]}?name={wheel.name}", wheel.read_bytes())
    if release["draft"]:
        # With "legacy", GitHub goes by the version and does not mark every new release as the latest.
        github.call("PATCH", release["url"], {"draft": False, "make_latest": "legacy"})


def commit_naming(image: str, folder: Path) -> str:
    """Make a child of HEAD whose action.yml pulls the image."""
    action = run("git", "show", "HEAD:action.yml") + "\n"
    action, count = re.subn(r"(?m)^  image: Dockerfile$", f"  image: docker://{image}", action)
    if count != 1:
        raise Stop("action.yml has no line `image: Dockerfile`. Tag a commit of the default branch.")
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in BOT.items()}
    env["GIT_INDEX_FILE"] = str(folder / "index")
    blob = run("git", "hash-object", "-w", "--stdin", stdin=action)
    run("git", "read-tree", "HEAD", env=env)
    run("git", "update-index", "--cacheinfo", f"100644,{blob},action.yml", env=env)
    # GitHub does not let a workflow's token push a tag that adds or changes a workflow.
    run("git", "rm", "-r", "--quiet", "--cached", "--ignore-unmatch", ".github/workflows", env=env)
    tree = run("git", "write-tree", env=env)
    return run("git", "commit-tree", tree, "-p", "HEAD", "-m", "Name the published image", env=env)


def check_public(commit: str, folder: Path) -> None:
    """A runner pulls an action's image without logging in."""
    [image] = re.findall(r"image: docker://(\S+)", run("git", "show", f"{commit}:action.yml"))
    nobody = folder / "nobody.json"
    nobody.write_text("{}")
    try:
        run("buildah", "pull", "--quiet", "--policy=always", f"--authfile={nobody}", image)
    except Stop:
        raise Stop(
            f"{image} is published, but cannot be pulled without a login, so no job could use it. "
            "Make the package public in its settings on GitHub, and then re-run this job."
        ) from None


def move_major_tag(github: GitHub, version: re.Match[str], commit: str) -> str:
    """Say what became of it."""
    major = f"v{version[1]}"
    if version[4]:
        return f"{major} stays, since this is a pre-release."
    current = github.fetch_tag(major)
    if current and numbers(newer := version_at(current)) > numbers(version):
        return f"{major} stays at {newer[0]}, which is newer."
    # The lease fails if another release has moved the tag meanwhile.
    github.git("push", "--quiet", f"--force-with-lease=refs/tags/{major}:{current}", f"{commit}:refs/tags/{major}")
    return f"{major} is at {version[0]}."


def release(github: GitHub, tag: str, registry: str, user: str, folder: Path) -> None:
    version = version_at("HEAD")
    if tag != f"v{version[0]}":
        raise Stop(f"The tag is {tag}, but pyproject.toml has the version {version[0]}. Make them agree.")
    notes = notes_for(version)

    # This tag is pushed once all else is published, so a second run that finds it builds nothing.
    image_tag = f"{tag}-image"
    if commit := github.fetch_tag(image_tag):
        if run("git", "rev-parse", f"{commit}^") != run("git", "rev-parse", "HEAD"):
            raise Stop(f"{tag} was already released from another commit. Give this one a new version.")
    else:
        image = f"{registry}/{github.repository.lower()}:{version[0]}"
        print(f"Building and testing {image}", flush=True)
        wheel = build_and_test(image, f"{github.server_url}/{github.repository}", folder)
        commit = commit_naming(push_image(image, user, github.token, folder), folder)
        publish_wheel(github, version, notes, wheel)
        github.git("push", "--quiet", f"{commit}:refs/tags/{image_tag}")
    check_public(commit, folder)
    print(f"{image_tag} is {commit}. {move_major_tag(github, version, commit)}")


def main() -> None:
    env = os.environ
    try:
        # No program that this one starts inherits the token.
        github = GitHub(
            env["GITHUB_SERVER_URL"], env["GITHUB_API_URL"], env["GITHUB_REPOSITORY"], env.pop("GITHUB_TOKEN")
        )
        tag, registry, user = env["GITHUB_REF_NAME"], env["REGISTRY"], env["GITHUB_ACTOR"]
    except KeyError as name:
        sys.exit(f"{name} is not set. The release workflow runs this script: see docs/development.md.")
    try:
        with tempfile.TemporaryDirectory() as folder:
            release(github, tag, registry, user, Path(folder))
    except Stop as reason:
        sys.exit(str(reason))


if __name__ == "__main__":
    main()
