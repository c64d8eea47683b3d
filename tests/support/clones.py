"""Other checkouts of a `Project`, and what they lack."""

LOCAL_SUBMODULES = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "protocol.file.allow", "GIT_CONFIG_VALUE_0": "always"}
"""git refuses a submodule with a `file:` address without these variables."""
ALLOW = ("-c", "protocol.file.allow=always")


def clone(project, *options, name="clone"):
    """A clone of the branch that is checked out, beside the project."""
    project.git("config", "uploadpack.allowFilter", "true")
    folder = project.root.with_name(name)
    project.git(*ALLOW, "clone", "-q", *options, project.root.as_uri(), str(folder))
    return project.at(folder)


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def missing_objects(project, commit):
    listed = project.git("rev-list", "--objects", "--no-walk", "--missing=print", commit).splitlines()
    return {line[1:] for line in listed if line.startswith("?")}


def packs(project):
    """Each fetch of a partial clone leaves one."""
    return len(list(project.root.glob(".git/objects/pack/*.promisor")))


def delta(outcome):
    assert outcome.suite["cells"], outcome.text
    return outcome.cell("equals")["delta"]
