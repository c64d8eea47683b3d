"""The image, built by buildah and started as GitHub's runner starts it."""

import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.packaging.regression import Finished
from tests.support.tools import ROOT, installed, program, run

AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
RUNNER_UID = os.getuid() or 1001
# A package mirror may have a certificate that only this host trusts.
CERTIFICATES = "--volume=/etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro"
BUILD = ["build", "--pull-never", CERTIFICATES, "--build-arg=BASE=localhost/base"]
OUTPUT = re.compile(r"^([\w-]+)(?:=([^\n]*)|<<([^\n]+)\n(.*?)\n\3)$", re.MULTILINE | re.DOTALL)


class Image:
    def __init__(self, store):
        buildah = [*AS_ROOT, "env", "BUILDAH_ISOLATION=chroot", program("buildah")]
        overlay = ["--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true"]
        self.command = [*buildah, *overlay, f"--root={store}/overlay", f"--runroot={store}/overlay-state"]
        if self.buildah("info", check=False).returncode:
            # This driver works where overlay mounts do not, but copies every file for each layer and container.
            self.command = [*buildah, "--storage-driver=vfs", f"--root={store}/vfs", f"--runroot={store}/vfs-state"]

    def buildah(self, *args, **options):
        return run(*self.command, *args, **options)

    def add_base(self, base):
        self.buildah("from", "--name=base", "scratch")
        self.buildah("add", "base", base, "/")
        self.buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "base")
        self.buildah("commit", "--rm", "base", "localhost/base")

    def add_base_for(self, architecture):
        """It has only the name of that architecture, so that it runs with no emulator."""
        self.buildah("from", "--pull-never", "--name=base", "localhost/base")
        self.buildah("config", f"--arch={architecture}", "base")
        self.buildah("commit", "--rm", "base", f"localhost/base:{architecture}")

    def use(self, name):
        self.name = name
        config = json.loads(self.buildah("inspect", "--type=image", name).stdout)["OCIv1"]["config"]
        self.entrypoint = config["Entrypoint"]

    def compiled_at_start(self):
        """The files of /opt/evalbot that Python has to compile, for lack of bytecode that it can use."""
        self.buildah("from", "--pull-never", "--name=start", self.name)
        python = [self.entrypoint[0], "-I", "-v"]
        log = self.buildah("run", "start", "--", *python, "-c", "import evalbot.cli, github").stdout
        self.buildah("rm", "start")
        return re.findall(r"^# code object from (/opt/evalbot/\S+\.py)$", log, re.MULTILINE)

    def run_job(self, job):
        github = job.workspace.with_name(f"{job.workspace.name}-github")
        for name in ("home", "runner_temp", "workflow", "file_commands", "workspace"):
            (github / name).mkdir(parents=True)
        shutil.copytree(job.workspace, github / "workspace", dirs_exist_ok=True)
        (github / "workflow/event.json").write_text(json.dumps(job.event))
        for name in ("output", "summary"):
            (github / "file_commands" / name).touch()
        inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
        env = job.env | {f"INPUT_{name.upper()}": spec["default"] for name, spec in inputs.items()}
        env |= {
            "INPUT_GITHUB-TOKEN": job.token,
            "CI": "true",
            "HOME": "/github/home",
            "RUNNER_TEMP": "/github/runner_temp",
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": "/github/workspace",
            "GITHUB_EVENT_NAME": "pull_request",
            "GITHUB_EVENT_PATH": "/github/workflow/event.json",
            "GITHUB_OUTPUT": "/github/file_commands/output",
            "GITHUB_STEP_SUMMARY": "/github/file_commands/summary",
        }
        options = [CERTIFICATES, "--workingdir=/github/workspace"]
        options += [f"--volume={folder}:/github/{folder.name}" for folder in github.iterdir()]
        options += [f"--env={name}={value}" for name, value in env.items()]

        # The container's user is root and the checkout's owner is not, which git takes for an attack.
        run(*AS_ROOT, "chown", "-R", RUNNER_UID, github)
        self.buildah("from", "--pull-never", "--name=job", self.name)
        try:
            done = self.buildah("run", *options, "job", "--", *self.entrypoint, check=False)
        finally:
            self.buildah("rm", "job")
            run(*AS_ROOT, "chown", "-R", os.getuid(), github)

        written = (github / "file_commands/output").read_text()
        outputs = {name: line or block for name, line, _, block in OUTPUT.findall(written)}
        assert "result" in outputs and not Path(outputs["result"]).is_absolute(), done.stdout
        result = json.loads((github / "workspace" / outputs["result"]).read_text())
        summary = (github / "file_commands/summary").read_text()
        return Finished(done.returncode, done.stdout, outputs, summary, result)


@contextmanager
def image_store(folder):
    """An `Image` whose store holds only the stand-in for the Dockerfile's base."""
    base = installed("base.tar")
    if AS_ROOT and run(program("sudo"), "--non-interactive", "true", check=False).returncode:
        pytest.skip("buildah needs root, or sudo without a password")
    image = Image(folder)
    try:
        image.add_base(base)
        yield image
    finally:
        run(*AS_ROOT, "rm", "-rf", folder)
