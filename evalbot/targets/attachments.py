"""Gives users' code a path in place of each image or PDF that a case names."""

from evalbot.files.attachments import with_paths
from evalbot.targets.base import Answerer


def given_paths(answer: Answerer) -> Answerer:
    return lambda calls, advance: answer([call._replace(case=with_paths(call.case)) for call in calls], advance)
