"""Makes every Python process of a side import that side's code, and report the files that it reads.

A project that is installed, editable or not, would otherwise give both sides the same code, and every delta
would read zero. Python loads this file at start-up, since its folder is on PYTHONPATH.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

LIBRARIES = ("site-packages", "dist-packages")
MOST_REPORTED = 200_000

_lines = os.environ.get("EVALBOT_MOVES", "").splitlines()
MOVES = {_lines[at]: _lines[at + 1] for at in range(0, len(_lines) - 1, 2)}
"""For each folder that holds a checkout of the repository, this side's own. Inner folders come first."""
PYTHONS = tuple(os.path.realpath(prefix) + os.sep for prefix in (sys.prefix, sys.base_prefix))


def own_path(path: str) -> str | None:
    """Where this side has what another checkout, or its own, has at a real path. None for a path outside them all."""
    for top, own in MOVES.items():
        if (path + os.sep).startswith(top + os.sep):
            # A Python or a library that is kept inside a checkout is no part of it.
            kept = [python for python in PYTHONS if python.startswith(top + os.sep) and python != top + os.sep]
            inside = path[len(top) :]
            if not (path + os.sep).startswith(tuple(kept)) and not any(p in LIBRARIES for p in inside.split(os.sep)):
                return own + inside
    return None


def moved(path: str) -> str:
    real = os.path.realpath(path)
    own = own_path(real)
    return path if own in (None, real) else str(own)


def copied_from(library: str) -> dict[str, str]:
    """The top-level modules that `pip install FOLDER` copied into `library`, with this side's own such folder."""
    copies: dict[str, str] = {}
    for entry in os.listdir(library):
        record = os.path.join(library, entry, "direct_url.json")
        if not entry.endswith(".dist-info") or not os.path.isfile(record):
            continue
        import json
        from urllib.parse import unquote, urlparse

        with open(record, encoding="utf-8") as file:
            origin = json.load(file)
        if "dir_info" not in origin or origin["dir_info"].get("editable"):
            continue
        folder = os.path.realpath(unquote(urlparse(origin["url"]).path, errors="surrogateescape"))
        own = own_path(folder)
        # What `setup` has just installed from this very checkout is up to date, and may have compiled parts.
        if own and not (own == folder and "EVALBOT_SET_UP" in os.environ):
            with open(os.path.join(library, entry, "RECORD"), encoding="utf-8") as file:
                copies.update((line.split(",")[0].split("/")[0].split(".")[0], own) for line in file)
    return copies


class OwnCheckout:
    """Asks the other finders, and where they point at another checkout or a copy, answers from this side's."""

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

    def in_renamed_folder(self, spec: ModuleSpec, homes: list[str]) -> ModuleSpec | None:
        """This side's copy of a module or namespace package whose folder has another name than it is imported by."""
        if spec.origin and moved(spec.origin) != spec.origin and os.path.isfile(moved(spec.origin)):
            from importlib.util import spec_from_file_location

            return spec_from_file_location(spec.name, moved(spec.origin))
        if not spec.origin and all(os.path.isdir(moved(home)) for home in homes if "/" in home):
            own = ModuleSpec(spec.name, None, is_package=True)
            own.submodule_search_locations = [moved(home) if "/" in home else home for home in homes]
            return own
        return None

    def redirected(self, spec: ModuleSpec) -> ModuleSpec:
        homes = list(spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else []))
        folders = [os.path.dirname(home) for home in homes if os.path.exists(home)]
        wanted = [own for folder in folders for own in self.own_folders(folder, spec.name)]
        if wanted == folders:
            return spec
        own = PathFinder.find_spec(spec.name, wanted) or self.in_renamed_folder(spec, homes)
        if own is None:
            raise ModuleNotFoundError(
                f"{spec.name} is installed from the working tree, and this side's checkout has no such module. "
                "Give the suite a `setup` that installs the project, so that each side runs its own code.",
                name=spec.name,
            )
        return own

    def own_folders(self, folder: str, name: str) -> list[str]:
        if os.path.basename(folder) not in LIBRARIES:
            return [moved(folder)]
        if folder not in self.copies:
            self.copies[folder] = {}  # reading the records imports modules, which comes back here
            self.copies[folder] = copied_from(folder)
        origin = self.copies[folder].get(name)
        return [os.path.join(origin, "src"), origin] if origin else [folder]


class ReadHook:
    """An audit hook. It adds each file that is read, and each folder that is listed, to a log that processes share."""

    PATH_AT = {"open": 0, "sqlite3.connect": 0, "os.listdir": 0, "os.scandir": 0, "import": 1}

    def __init__(self, log: str) -> None:
        self.log = log
        self.standard = os.path.dirname(os.__file__) + os.sep
        with open(log, "rb") as file:
            self.seen = {log, *os.fsdecode(file.read()).split("\0")}

    def __call__(self, event: str, args: tuple[object, ...]) -> None:
        if event not in self.PATH_AT or len(self.seen) > MOST_REPORTED:
            return
        try:
            if event == "open" and isinstance(args[2], int) and args[2] & os.O_WRONLY:
                return
            path = os.path.abspath(os.fsdecode(args[self.PATH_AT[event]]))  # type: ignore[arg-type]
            if path not in self.seen and not (path.startswith(self.standard) and "-packages" not in path):
                self.seen.add(path)
                log = os.open(self.log, os.O_WRONLY | os.O_APPEND)  # anew each time, since a daemon closes all files
                os.write(log, os.fsencode(path) + b"\0")
                os.close(log)
        except (OSError, TypeError, ValueError):  # it has no path, or the run is over; the user's code must go on
            return


class OutsideHook:
    """An audit hook. It logs each file outside the checkouts that is read or written, for `running/outside.py`."""

    def __init__(self, log: str) -> None:
        self.log = log
        self.standard = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
        self.checkouts = tuple(top + os.sep for top in MOVES)
        self.skipped = (*self.checkouts, self.standard[0], os.path.dirname(log) + os.sep, "/dev/", "/proc/", "/sys/")
        self.seen: set[str] = set()

    def __call__(self, event: str, args: tuple[object, ...]) -> None:
        if event == "open" and isinstance(flags := args[2], int):
            reads = not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
            self.report(args[0], reads, writes=bool(flags & (os.O_WRONLY | os.O_RDWR)))
        elif event == "sqlite3.connect":
            name = args[0]
            if isinstance(name, str) and name.startswith("file:"):
                name = name[len("file:") :].partition("?")[0].replace("///", "/")
            self.report(name, reads=True, writes=True)
        elif event in ("os.rename", "os.link", "os.symlink"):
            self.report(args[1], reads=False, writes=True)

    def report(self, file: object, reads: bool, writes: bool) -> None:
        try:
            path = os.path.abspath(os.fsdecode(file))  # type: ignore[arg-type]
            if path.startswith(self.skipped) or "-packages/" in path or len(self.seen) > MOST_REPORTED:
                return
            opener = "project" if self.is_by_project() else "library"
            entries = {f"write {opener} 0 {path}"} if writes else set()
            if reads and os.path.isfile(path):
                entries.add(f"read {opener} {os.stat(path).st_mtime_ns} {path}")
            for entry in entries - self.seen:
                self.seen.add(entry)
                log = os.open(self.log, os.O_WRONLY | os.O_APPEND)
                os.write(log, os.fsencode(entry) + b"\0")
                os.close(log)
        except (OSError, TypeError, ValueError):  # it has no path, or the run is over; the user's code must go on
            return

    def is_by_project(self) -> bool:
        """Whether the nearest caller outside the standard library is the repository's code."""
        frame = sys._getframe(2).f_back
        while frame:
            name = frame.f_code.co_filename
            if "-packages/" in name:
                return False
            if not name.startswith(self.standard):
                return os.path.abspath(name).startswith(self.checkouts)
            frame = frame.f_back
        return False


class ProxyTrust:
    """Has certifi give the bundle that holds the proxy's authority too, for clients that read no variable."""

    def __init__(self, bundle: str) -> None:
        self.bundle = bundle

    def find_spec(self, name: str, path: list[str] | None = None, target: None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "certifi" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            run = spec.loader.exec_module

            def run_and_patch(module: object) -> None:
                run(module)  # type: ignore[arg-type]
                self.patch()

            spec.loader.exec_module = run_and_patch  # type: ignore[method-assign]
        return spec

    def patch(self) -> None:
        for name in {"certifi", "certifi.core"} & sys.modules.keys():
            vars(sys.modules[name]).update(where=lambda: self.bundle, contents=self.contents)

    def contents(self) -> str:
        with open(self.bundle, encoding="ascii") as file:
            return file.read()


def install() -> None:
    if os.path.isfile(plan := os.environ.get("EVALBOT_PROBES", "")):
        __import__("evalbot_probes").install(plan)
    here = os.path.dirname(__file__)
    sys.path[:] = [moved(entry) for entry in sys.path if entry != here]
    if os.path.isfile(bundle := os.environ.get("EVALBOT_CA_BUNDLE", "")):
        trust = ProxyTrust(bundle)
        trust.patch()  # a `.pth` file may have imported it
        sys.meta_path.insert(0, trust)  # type: ignore[arg-type]
    sys.meta_path.insert(0, OwnCheckout())  # type: ignore[arg-type]
    log = os.environ.get("EVALBOT_READS", "")
    if os.access(log, os.W_OK) and hasattr(sys, "addaudithook"):
        sys.addaudithook(ReadHook(log).__call__)
        if os.access(log + ".outside", os.W_OK):
            sys.addaudithook(OutsideHook(log + ".outside").__call__)
    hidden = PathFinder.find_spec("sitecustomize")
    if hidden and hidden.loader:
        from importlib.util import module_from_spec

        hidden.loader.exec_module(module_from_spec(hidden))


install()
