"""Makes the files that a prompt can show, also of the images and PDFs that its text holds in Base64."""

import atexit
import base64
import hashlib
import re
from contextlib import ExitStack
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from evalbot.errors import Invalid
from evalbot.files import limits
from evalbot.files.attachments import PDF, SCHEME, Attachment, files_of, media_type_of, pages_of, texts_in
from evalbot.files.stored import write_bytes
from evalbot.llm.base import Prompt
from evalbot.process.scratch import scratch_folder
from evalbot.records import Case

_SIGNATURE = r"iVBORw0KGgo|[/_]9j[/_]|R0lGOD[dl]h|UklGR|JVBERi0"
"""How PNG, JPEG, GIF, WebP and PDF files begin in Base64."""
_LINE_END = r"\r?\n|(?:\\r)?\\n"
_INLINE = rf"""(?xa)
    (?: (?<!=["']) (?<!=\\") (?<!url\() (?<!url\(["'])       # in HTML or CSS, it is a part of the code
        data: (?P<kind> [\w+./-]*+ ) (?: ;[\w.-]+=[^;,\s]*+ ){{0,4}} ;base64,
      | (?<![\w+/-]) (?<!base64,) (?= {_SIGNATURE} )         # Anthropic and Gemini give the type in another field
    )
    (?= [\w+/%-]{{56}} )
    (?P<data>
        (?: (?: [\w+/-]{{76}} | [\w+/-]{{64}} ) (?:{_LINE_END}) )*+
        (?: [\w+/-]++ | %2[BFbf] )*+ (?: = | %3[Dd] )*+
    )
    (?! \.\.\. | … )                                         # an example that is cut short
"""
_MEDIA = ("image/", "audio/", "video/", PDF)


def attachment(name: str, data: bytes, media_type: str) -> Attachment:
    """Both sides get the one copy, so neither reads the other's checkout, and `setup` cannot swap the file."""
    sha256 = hashlib.sha256(data).hexdigest()
    # The text must read the same inside JSON, which is how a judge or a template may show it.
    file = Attachment(SCHEME + name.replace('"', "%22") + f"#{sha256[:16]}")
    copy = _copies() / sha256[:16] / PurePosixPath(name).name
    file.path = str(copy)
    file.media_type = media_type
    file.sha256 = sha256
    file.pages = pages_of(data) if media_type == PDF else 1
    write_bytes(copy, data)
    copy.chmod(0o444)
    return file


def with_files(prompt: Prompt, case: Case) -> Prompt:
    """The prompt with the case's files that it names, and with a file in place of each one that it spells out.

    Raises `Invalid` if it spells out a file of the case's that no model can be shown.
    """
    files = files_of(case)

    def named(found: re.Match[str]) -> str:
        data = _decoded(found["data"])
        if (media_type := media_type_of(data)) and len(data) <= limits.ATTACHMENT_BYTES:
            files.append(attachment(f"inline.{media_type.partition('/')[2]}", data, media_type))
            return files[-1]
        is_media = media_type or found["kind"] is None or found["kind"].startswith(_MEDIA)
        if is_media and any(found["data"][:56] in text for text in texts_in([case.input, case.extra])):
            raise Invalid(
                "The case holds a file in Base64 that a model cannot be shown. "
                f"Convert it to a PNG, JPEG, GIF, WebP or PDF file of up to {limits.ATTACHMENT_BYTES >> 20} MiB."
            )
        return found[0]

    def shortened(text: str) -> str:
        has_long_word = max(map(len, text.split()), default=0) >= 56  # much quicker than the search
        return re.sub(_INLINE, named, text) if has_long_word else text

    earlier = tuple(
        turn._replace(content=shortened(turn.content)) if turn.role == "user" else turn for turn in prompt.earlier
    )
    return prompt._replace(text=shortened(prompt.text), earlier=earlier).showing(dict.fromkeys(files))


def spells_file(text: str) -> bool:
    return any(media_type_of(_decoded(found["data"])) for found in re.finditer(_INLINE, text))


def _decoded(written: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(unquote(re.sub(_LINE_END, "", written)) + "==")
    except ValueError:
        return b""


@cache
def _copies() -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(scratch_folder())
