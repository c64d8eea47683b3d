"""The release script, against a real registry, a real git remote and a fake of GitHub's API, all on loopback."""

import io
import json
import shlex
import shutil
import socket
import subprocess
import sys
import time
import tomllib
import zipfile
from contextlib import contextmanager

import pytest
import yaml

from scripts import release
from tests.packaging.container import BUILD, image_store
from tests.packaging.fake_releases import GitHubWithReleases
from tests.packaging.regression import pull_request_job
from tests.support.events import checkout
from tests.support.fake_github import FakeGitHub
from tests.support.project import Project, clean_environment
from tests.support.tools import ROOT, program, run

pytestmark = pytest.mark.slow

REPOSITORY = "Big-Owner/EvalBot"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
TOKEN = "release-token"
HTPASSWD = "maintainer:$2b$04$vcb1QB4vohUul41nuHVFP.x1unKtV5Km1xEGGBE2jFVymNKLLSET2"  # TOKEN, by bcrypt


@pytest.fixture
def github(project):
    with GitHubWithReleases(project, REPOSITORY) as github:
        github._accounts[TOKEN] = github._accounts[github.token]
        yield github


def publish(github, tag, workspace, registry="127.0.0.1:1", **env):
    """Run the workflow's step in a new checkout of the tag."""
    checkout(github.project, workspace, f"refs/tags/{tag}")
    workflow = yaml.safe_load((ROOT / ".github/workflows/release.yml").read_text())
    step = workflow["jobs"]["publish"]["steps"][-1]
    given = {"GITHUB_TOKEN": TOKEN, "REGISTRY": registry}
    env |= {name: given[name] for name in step["env"]}
    env |= {"GITHUB_SERVER_URL": github.url, "GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY}
    env |= {"GITHUB_REF_NAME": tag, "GITHUB_ACTOR": "maintainer"}
    return run(sys.executable, ROOT / step["run"], cwd=workspace, env=clean_environment(**env), check=False)


@contextmanager
def registry(folder, port, private):
    config = {"version": "0.1", "http": {"addr": f"127.0.0.1:{port}"}}
    config["storage"] = {"filesystem": {"rootdirectory": str(folder / "registry")}}
    if private:
        (folder / "htpasswd").write_text(HTPASSWD)
        config["auth"] = {"htpasswd": {"realm": "registry", "path": str(folder / "htpasswd")}}
    (folder / "registry.yml").write_text(yaml.safe_dump(config))
    command, log = [program("docker-registry"), "serve", folder / "registry.yml"], folder / "registry.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 60
            while "listening on" not in log.read_text():
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield
        finally:
            server.kill()


def path_with_buildah(image, folder, host):
    """A PATH whose buildah uses the tests' store and base image, and speaks plain HTTP to the registry."""
    (folder / "registries.conf").write_text(f'[[registry]]\nlocation = "{host}"\ninsecure = true\n')
    image.command.append(f"--registries-conf={folder}/registries.conf")
    wrapper = folder / "bin/buildah"
    wrapper.parent.mkdir()
    for architecture in release.ARCHITECTURES:
        image.add_base_for(architecture)
    build = shlex.join(BUILD) + ':"${1#--platform=linux/}"'
    wrapper.write_text(
        f'#!/bin/sh\nif [ "$1" = build ]; then shift; set -- {build} "$@"; fi\nexec {shlex.join(image.command)} "$@"\n'
    )
    wrapper.chmod(0o755)
    return f"{wrapper.parent}:{clean_environment()['PATH']}"


def test_one_tag_gives_an_action_that_pulls_its_image_and_judges_a_pull_request(source, project, github, tmp_path):
    program("docker-registry")
    shutil.copytree(source, project.root, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
    version = VERSION.removesuffix(release.VERSION.fullmatch(VERSION)[4] or "")
    major, tag = f"v{version.partition('.')[0]}", f"v{version}"
    tagged = project.commit({"pyproject.toml": (ROOT / "pyproject.toml").read_text().replace(VERSION, version, 1)})
    project.git("tag", "--annotate", "--message=Release", tag)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    host = f"127.0.0.1:{port}"

    with image_store(tmp_path / "containers") as image:
        path = path_with_buildah(image, tmp_path, host)
        with registry(tmp_path, port, private=True):
            first = publish(github, tag, tmp_path / "first", host, PATH=path)
        assert first.returncode == 1 and "Make the package public" in first.stdout, first.stdout
        assert project.git("tag").split() == [tag, f"{tag}-image"]
        pinned = project.git("rev-parse", f"{tag}-image")

        with registry(tmp_path, port, private=False):
            for again in ("second", "third"):
                done = publish(github, tag, tmp_path / again, host, PATH=path)
                assert done.returncode == 0 and "Building" not in done.stdout, done.stdout
                assert project.git("rev-parse", major, f"{major}^", "main").split() == [pinned, tagged, tagged]
            named = yaml.safe_load(project.git("show", f"{major}:action.yml"))["runs"]["image"]
            assert named.startswith(f"docker://{host}/big-owner/evalbot@sha256:")
            image.buildah("rmi", "--all")
            for_arm = image.buildah("pull", "--quiet", "--platform=linux/arm64", named).stdout.split()[-1]
            assert json.loads(image.buildah("inspect", for_arm).stdout)["OCIv1"]["architecture"] == "arm64"
            image.buildah("rmi", "--all")
            image.use(image.buildah("pull", "--quiet", named).stdout.split()[-1])

        assert image.compiled_at_start() == []
        user = Project(tmp_path / "user")
        suite = {"evals/qa/suite.yaml": "target: {python: app.py:answer}\nscorers: [equals]\n"}
        user.commit(suite | {"evals/qa/cases.jsonl": [{"input": "1", "expected": "1"}], "app.py": "answer = str\n"})
        user.branch({"app.py": "answer = repr\n"})
        with FakeGitHub(user) as theirs:
            finished = image.run_job(pull_request_job(user, theirs, theirs.url, tmp_path / "job"))
        assert (finished.code, finished.scores("equals")) == (1, (1, 0)), finished.log

    [published] = github.releases
    assert (published["tag_name"], published["draft"], published["prerelease"]) == (tag, False, False)
    assert [asset["name"] for asset in published["assets"]] == [f"evalbot-{version}-py3-none-any.whl"]
    assert "evalbot/_data/templates/init/workflow.yml" in zipfile.ZipFile(io.BytesIO(github.uploaded)).namelist()
    assert TOKEN not in first.stdout


def tag_version(project, version, changelog=None, tag=None):
    files = {"pyproject.toml": f'[project]\nversion = "{version}"\n', "action.yml": (ROOT / "action.yml").read_bytes()}
    files |= {"CHANGELOG.md": changelog or f"## {version}\nNews\n", ".github/workflows/ci.yml": f"# {version}\n"}
    project.commit(files)
    project.git("tag", "--force", tag or f"v{version}")


@pytest.fixture
def client(github):
    return release.GitHub(github.url, github.url, REPOSITORY, TOKEN)


@pytest.fixture
def pin(project, tmp_path_factory, monkeypatch):
    """Tag a version, enter a checkout of it, and give that version and the commit that names its image."""

    def pin(version):
        tag_version(project, version)
        folder = tmp_path_factory.mktemp("job")
        monkeypatch.chdir(checkout(project, folder / "workspace", f"refs/tags/v{version}").root)
        return release.version_at("HEAD"), release.commit_naming(f"registry/image@sha256:{version}", folder)

    return pin


def test_the_major_tag_moves_only_forwards(project, client, pin):
    seen = []
    for version in ["1.9.0", "1.10.0", "1.9.1", "1.11.0rc1", "2.0.0", "1.10.1"]:
        release.move_major_tag(client, *pin(version))
        seen.append(project.git("show", "v1:action.yml").rpartition(":")[2])
    assert seen == ["1.9.0", "1.10.0", "1.10.0", "1.10.0", "1.10.0", "1.10.1"]
    assert project.git("show", "v2:action.yml").endswith(":2.0.0")
    assert project.git("diff", "--name-status", "v1.10.1", "v1").split() == [
        *("D", ".github/workflows/ci.yml"),
        *("M", "action.yml"),
    ]


def test_a_release_that_finishes_meanwhile_is_not_overwritten(project, client, pin, monkeypatch):
    release.move_major_tag(client, *pin("1.0.0"))
    stale = client.fetch_tag("v1")
    release.move_major_tag(client, *pin("1.2.0"))
    version, commit = pin("1.1.0")
    client.git("fetch", stale)
    monkeypatch.setattr(release.GitHub, "fetch_tag", lambda *_: stale)

    with pytest.raises(release.Stop, match="force-with-lease"):
        release.move_major_tag(client, version, commit)
    assert project.git("show", "v1:action.yml").endswith(":1.2.0")


def test_a_major_tag_that_was_made_by_hand_moves(project, client, pin):
    tag_version(project, "0.1.0")
    project.git("tag", "--annotate", "--message=By hand", "v1")
    version, commit = pin("1.0.0")
    release.move_major_tag(client, version, commit)
    assert project.git("rev-parse", "v1") == commit


def test_an_upload_that_broke_off_is_made_again_and_a_whole_one_is_kept(github, client, tmp_path):
    version, wheel = release.VERSION.fullmatch("1.1.0rc1"), tmp_path / "evalbot.whl"
    wheel.write_bytes(b"first")
    github.fail(502, matching="POST /uploads", after=True)
    with pytest.raises(release.Stop, match="502"):
        release.publish_wheel(client, version, "News", wheel)
    [made] = github.releases
    assert made["draft"]
    made["assets"][0]["state"] = "starter"

    for content in (b"second", b"third"):
        wheel.write_bytes(content)
        release.publish_wheel(client, version, "News", wheel)
    assert (len(github.releases), made["draft"], made["prerelease"], github.uploaded) == (1, False, True, b"second")


@pytest.mark.parametrize(
    ("version", "changelog", "tag", "message"),
    [
        ("1.0.0", None, "v1.0.1", "pyproject.toml has the version 1.0.0"),
        ("1.0.0-beta", None, "v1.0.0-beta", "1.2.3rc1 for a pre-release"),
        ("1.0.1", "## 1.0.10\nNews\n", "v1.0.1", "no section `## 1.0.1`"),
    ],
)
def test_a_wrong_tag_publishes_nothing(project, github, tmp_path, version, changelog, tag, message):
    tag_version(project, version, changelog, tag)
    done = publish(github, tag, tmp_path / "job")
    assert done.returncode == 1 and message in done.stdout and "Traceback" not in done.stdout, done.stdout
    assert (project.git("tag"), github.releases) == (tag, [])


def test_a_version_is_not_released_again_from_another_commit(project, github, client, pin, tmp_path):
    client.git("push", f"{pin('1.0.0')[1]}:refs/tags/v1.0.0-image")
    tag_version(project, "1.0.0", "## 1.0.0\nOther news\n")
    done = publish(github, "v1.0.0", tmp_path / "job")
    assert done.returncode == 1 and "already released from another commit" in done.stdout, done.stdout


def test_the_notes_are_the_section_of_the_version(project, monkeypatch):
    tag_version(project, "1.1.0rc1", "# Changelog\n\n## 1.1.0\n\n### New\n\nThis.\n\n## 1.0.0\n\nThat.\n")
    monkeypatch.chdir(project.root)
    assert release.notes_for(release.version_at("HEAD")) == "### New\n\nThis."
