"""Finds, checks and copies the images and PDFs that cases name with `file://`."""

import os
import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from evalbot.errors import Invalid, listing
from evalbot.files import limits
from evalbot.files.attachments import SCHEME, Attachment, media_type_of, texts_in, with_texts
from evalbot.files.source import Source
from evalbot.llm.attachments import attachment
from evalbot.process.git import top_of
from evalbot.suite.cases import Cases

_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".avif", ".bmp", ".heic", ".svg", ".tif", ".tiff")
"""The later ones are there to be refused, since no one means them as text."""
_HASH = re.compile(r"#[0-9a-f]{16}$")
"""A name that was copied from a report has this after it."""
_ABOUT_OUTPUTS = ("output", "good_output", "bad_outputs", "labels", "scorers")
"""Like `expected`, these fields are held against outputs, and so stay text."""


def attach(cases: Cases, root: Path, required: bool) -> tuple[list[str], list[str]]:
    """Put an `Attachment` in place of each name. Returns the files, relative to the checkout, and notes.

    Unless the files are `required`, a name that cannot be attached stays text: an app may know what to do with it.
    """
    if not cases.naming_files:
        return [], []
    reader = _AttachmentReader(root, required)
    as_text = []
    unusable = []
    for name in cases.naming_files:
        case, place = cases.by_id[name], cases.places[name]
        # The cases may have been read from the other side's equal file, so only its name holds here.
        read = partial(reader.read, (root / place.source.name).parent)
        try:
            given = with_texts(case.input, read)
            extra = {key: v if key in _ABOUT_OUTPUTS else with_texts(v, read) for key, v in case.extra.items()}
        except Invalid as error:
            raise place.error(error.message) from None
        cases.by_id[name] = replace(case, input=given, extra=extra)
        if reader.refusals:
            unusable.append((name, reader.refusals[0]))
            reader.refusals.clear()
        elif any(SCHEME in text and not isinstance(text, Attachment) for text in texts_in(given)):
            as_text.append(name)
    cases.outputs = {key: (cases.by_id[key[0]].input, output) for key, (_, output) in cases.outputs.items()}
    note = (
        f"A `{SCHEME}` in the input of {listing(as_text, 5)} is passed on as text. To attach an image or a PDF, "
        f"give its relative path as a value of its own, such as `{SCHEME}scans/receipt.png`."
    )
    notes = [note] if as_text else []
    if unusable:
        names = [name for name, _ in unusable]
        (first, why) = unusable[0]
        notes.append(f"A `{SCHEME}` in {listing(names, 5)} is passed on as text. In `{first}`, {why}")
    return list(reader.names), notes


class _AttachmentReader:
    def __init__(self, root: Path, required: bool) -> None:
        self.names: dict[str, None] = {}
        self.refusals: list[str] = []
        self._required = required
        self._root = root
        self._top = top_of(root).resolve()
        self._attachment = cache(self._copied)

    def read(self, folder: Path, text: str) -> str:
        """A `file:///` is an address that an app may well take as text, and is left alone."""
        written = _HASH.sub("", text.strip())
        name = written.removeprefix(SCHEME).replace("\\", "/")
        if written.startswith(SCHEME) and name.lower().endswith(_SUFFIXES) and not name.startswith("/"):
            try:
                return self._attachment(folder, name)
            except Invalid as error:
                if self._required:
                    raise
                self.refusals.append(error.message)
        return text

    def _copied(self, folder: Path, name: str) -> Attachment:
        path = Path(os.path.normpath(folder / name))
        data = self._data(folder, name, path)
        if not (media_type := media_type_of(data)):
            if data.startswith(b"version https://git-lfs"):
                raise Invalid(f"`{name}` is only a Git LFS pointer. Run `git lfs pull`, or check out with `lfs: true`.")
            raise Invalid(f"`{name}` is no PNG, JPEG, GIF, WebP or PDF file. Convert it to one of these.")
        self.names[os.path.relpath(path, self._root)] = None
        return attachment(name, data, media_type)

    def _data(self, folder: Path, name: str, path: Path) -> bytes:
        if any(character < " " for character in name):
            raise Invalid(f"a `{SCHEME}` value must be one path, on one line. Put several files in a list.")
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self._top) or ".git" in map(str.lower, real.relative_to(self._top).parts):
            raise Invalid(f"`{name}` is outside the checkout's own files. Move it into the repository.")
        if not real.is_file():
            meant = (top / name for top in folder.parents if top.is_relative_to(self._top))
            fix = next((f": write `{SCHEME}{os.path.relpath(m, folder)}`" for m in meant if m.is_file()), "")
            raise Invalid(f"there is no file `{name}`. The path is relative to the file that holds the case{fix}.")
        if real.stat().st_size > limits.ATTACHMENT_BYTES:
            raise Invalid(f"`{name}` is over the limit of {limits.ATTACHMENT_BYTES >> 20} MiB. Make it smaller.")
        return Source(real, name).data()
