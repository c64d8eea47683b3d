"""The code in a markdown text, also where a model wrote only one fence of a pair."""

import re

_FENCE = re.compile(r"( *)(`{3,}|~{3,})([^`]*)")


def blocks(text: str) -> list[str] | None:
    """The fenced blocks that hold anything, or else the text without its fences.

    None where the first fence could as well close what stands before it as open what follows.
    """
    lines = text.removesuffix("\n").split("\n")
    fences = [_FENCE.fullmatch(line.rstrip()) for line in lines]
    if not any(fences):
        return [text]
    found, paired = _fenced(lines, fences)
    if not (filled := [block for block in found if block.strip()]):
        return ["".join(f"{line}\n" for line, fence in zip(lines, fences, strict=True) if not fence)]
    at, first = next((at, fence) for at, fence in enumerate(fences) if fence)
    return filled if paired or first[3] or _introduces(lines[:at]) else None


def _fenced(lines: list[str], fences: list[re.Match[str] | None]) -> tuple[list[str], bool]:
    """The text of each block, and whether all fences pair up. `fences` has the fence, if any, of each line."""
    found: list[list[str]] = []
    opening = None
    paired = True
    for line, fence in zip(lines, fences, strict=True):
        if opening is None:
            if opening := fence:
                found.append([])
            continue
        level = fence and fence[2].startswith(opening[2]) and len(fence[1]) < len(opening[1]) + 4
        if fence and level and not fence[3]:
            opening = None
        else:
            paired = paired and not level
            found[-1].append(line.removeprefix(opening[1]) + "\n")
    if opening and found[-1]:  # its closing fence may end its last line
        found[-1][-1] = found[-1][-1].removesuffix(f"{opening[2]}\n").removesuffix("\n") + "\n"
    return list(map("".join, found)), paired and not opening


def unwrapped(text: str) -> str:
    """What stands in the fence, if the text is nothing but one fenced block. Any other text as it is."""
    lines = text.strip().split("\n")
    fences = [at for at, line in enumerate(lines) if _FENCE.fullmatch(line.rstrip())]
    if not fences or set(fences) - {0, len(lines) - 1}:
        return text
    return "\n".join(line for at, line in enumerate(lines) if at not in fences)


def _introduces(lines: list[str]) -> bool:
    """Whether the lines are blank, or end as `Here is the code:` does."""
    last = next((line.rstrip() for line in reversed(lines) if line.strip()), None)
    return last is None or (last[0].isupper() and last.endswith(":"))
