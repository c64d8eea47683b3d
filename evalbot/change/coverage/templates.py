"""The branches of a template, of which a case may send one and not another."""

import re

_BRANCH = re.compile(r"\{%|<%|\{\{[-~ ]*+(?:[#^/]|(?:if|else|end|range|with)\b)")
"""How a tag begins in Jinja, Liquid, ERB, Handlebars and Go."""
_TAG = re.compile(r"\{[{%][^{}]*\}|<%[^<>]*>")
_ONLY_ENDS = re.compile(r"[-{%<~ ]*+(end\w*|/\w+)\W*")


def has_branches(text: str) -> bool:
    return bool(_BRANCH.search(text))


def changes_tags_alone(old: str, new: str) -> bool:
    """Whether some branch gains or loses a tag and no word. The words of another say nothing of whether it ran."""
    if not (has_branches(old) or has_branches(new)):
        return False
    before, after = _branches(old), _branches(new)
    kept = {""} | ({words for words, _ in before} & {words for words, _ in after})
    return any(tags and words in kept for words, tags in before ^ after)


def _branches(text: str) -> set[tuple[str, tuple[str, ...]]]:
    """The words and the tags from each tag that may begin a branch to the next."""
    starts = [0, *(found.start() for found in _BRANCH.finditer(text))]
    branches = set()
    for start, stop in zip(starts, [*starts[1:], len(text)], strict=True):
        tags = [tag for tag in _TAG.findall(text, start, stop) if not _ONLY_ENDS.fullmatch(tag)]
        branches.add((" ".join(re.findall(r"\w+", _TAG.sub(" ", text[start:stop]))), tuple(tags)))
    return branches
