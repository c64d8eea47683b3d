"""Projects that keep files in Git LFS, with the real git-lfs."""

from tests.support.suites import qa
from tests.support.tools import program

ATTRIBUTES = {".gitattributes": "*.bin filter=lfs -text\n"}
FILTER = {"clean": "git-lfs clean -- %f", "process": "git-lfs filter-process", "required": "true"}
READER = """
    import glob
    WORDS = [word for file in glob.glob("**/*.bin", recursive=True) for word in open(file).read().split()]
    def answer(text): return text if text in WORDS else "unknown"
"""
"""Given a pointer, it scores 0 and does not crash."""
ALL, FEWER = {"words.bin": "q0 q1 q2 q3"}, {"words.bin": "q0 q1 q2"}
PROJECT = qa(READER) | ATTRIBUTES | ALL


def use_lfs(project):
    program("git-lfs")
    for key, value in FILTER.items():
        project.git("config", f"filter.lfs.{key}", value)
    return project


def with_content(clone, project):
    """A checkout as `lfs: true` leaves it: with the content of its own commit, and of no other."""
    use_lfs(clone).git("-c", f"lfs.url={project.root.as_uri()}/.git", "lfs", "pull")
    return clone
