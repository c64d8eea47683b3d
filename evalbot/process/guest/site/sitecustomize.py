"""Makes every Python process of a side import the project from that side's checkout.

A project that is installed, editable or not, would otherwise give both sides the same code, and every delta
would read zero. Python loads this file at start-up, since its folder is on PYTHONPATH.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

INSTALLED = os.environ.get("EVALBOT_INSTALLED_FROM", "")
CHECKOUT = os.environ.get("EVALBOT_CHECKOUT", "")
LIBRARIES = ("site-packages", "dist-packages")


def in_project(path: str) -> bool:
    """Whether a real path is the project's own, and not that of a Python or library kept inside it."""
    if not (path + os.sep).startswith(INSTALLED + os.sep):
        return False
    pythons = [p for p in map(os.path.realpath, (sys.prefix, sys.base_prefix)) if p.startswith(INSTALLED + os.sep)]
    inside = path[len(INSTALLED) :].split(os.sep)
    return not path.startswith((CHECKOUT + os.sep, *pythons)) and not any(p in LIBRARIES for p in inside)


def moved(path: str) -> str:
    real = os.path.realpath(path)
    return CHECKOUT + real[len(INSTALLED) :] if in_project(real) else path


def copied_from(library: str) -> dict[str, str]:
    """The top-level modules that `pip install .` copied from the project into `library`, with their origin."""
    copies: dict[str, str] = {}
    for entry in os.listdir(library):
        record = os.path.join(library, entry, "direct_url.json")
        if not entry.endswith(".dist-info") or not os.path.isfile(record):
            continue
        import json
        from urllib.parse import unquote, urlparse

        with open(record, encoding="utf-8") as file:
            origin = json.load(file)
        folder = os.path.realpath(unquote(urlparse(origin["url"]).path))
        is_copy = "dir_info" in origin and not origin["dir_info"].get("editable")
        if is_copy and (folder + os.sep).startswith(INSTALLED + os.sep):
            with open(os.path.join(library, entry, "RECORD"), encoding="utf-8") as file:
                for line in file:
                    copies[line.split(",")[0].split("/")[0].split(".")[0]] = CHECKOUT + folder[len(INSTALLED) :]
    return copies


class OwnCheckout:
    """Asks the other finders, and where they point at the installed project, answers from the checkout."""

    def __init__(self) -> None:
        self.copies: dict[str, dict[str, str]] = {}

    def find_spec(self, name: str, path: list[str] | None = None, target: None = None) -> ModuleSpec | None:
        for finder in sys.meta_path:
            spec = (
                finder.find_spec(name, path, target)
                if not isinstance(finder, OwnCheckout) and hasattr(finder, "find_spec")
                else None
            )
            if spec is not None:
                return self.redirected(spec)
        return None

    def redirected(self, spec: ModuleSpec) -> ModuleSpec:
        homes = list(spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else []))
        folders = [os.path.dirname(home) for home in homes if os.path.exists(home)]
        wanted = [own for folder in folders for own in self.own_folders(folder, spec.name)]
        if wanted == folders:
            return spec
        own = PathFinder.find_spec(spec.name, wanted)
        if own is None:
            raise ModuleNotFoundError(
                f"{spec.name} is installed from the working tree, and this side's checkout has no such module. "
                "Give the suite a `setup` that installs the project, so that each side runs its own code.",
                name=spec.name,
            )
        return own

    def own_folders(self, folder: str, name: str) -> list[str]:
        if os.path.basename(folder) not in LIBRARIES:
            return [folder if CHECKOUT == INSTALLED else moved(folder)]
        if folder not in self.copies:
            self.copies[folder] = {}  # reading the records imports modules, which comes back here
            self.copies[folder] = copied_from(folder)
        origin = self.copies[folder].get(name)
        return [os.path.join(origin, "src"), origin] if origin else [folder]


def install() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    if INSTALLED:
        if CHECKOUT != INSTALLED:
            sys.path[:] = map(moved, sys.path)
        sys.meta_path.insert(0, OwnCheckout())  # type: ignore[arg-type]
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader:
        from importlib.util import module_from_spec

        hidden.loader.exec_module(module_from_spec(hidden))


install()
