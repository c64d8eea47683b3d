"""The functions that `evalbot` exports."""

import os
from collections.abc import Mapping

from evalbot.change.commits import merge_base
from evalbot.files.values import as_text
from evalbot.pipeline import flow
from evalbot.pipeline.request import Request, root_for
from evalbot.records import Result
from evalbot.suite.model import Suite


def load_suite(suite: str | os.PathLike[str], *, overrides: Mapping[str, object] | None = None) -> Suite:
    """Load and check a suite, given by its name under `evals/` or its path. `overrides` are as `--set`."""
    names = (os.fspath(suite),)
    settings = {key: as_text(value) for key, value in (overrides or {}).items()}
    [loaded] = Request(root_for(names), names, settings).load()
    return loaded


def run(suite: Suite | str | os.PathLike[str]) -> Result:
    """Run the working tree against the suite's rules and baseline."""
    loaded = suite if isinstance(suite, Suite) else load_suite(suite)
    return flow.run(_request(loaded), [loaded])


def compare(suite: Suite | str | os.PathLike[str], *, base: str | None = None) -> Result:
    """Run the working tree against its merge base with `base`, by default the default branch."""
    loaded = suite if isinstance(suite, Suite) else load_suite(suite)
    return flow.compare(_request(loaded), merge_base(loaded.root, base), [loaded])


def _request(suite: Suite) -> Request:
    return Request(suite.root, (suite.name,), suite.overridden)
