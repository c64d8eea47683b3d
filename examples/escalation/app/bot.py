"""A support bot that quotes its help pages, or hands the question to a person."""

import json
import math
import re
import sys
from collections import Counter
from pathlib import Path

CORPUS = Path(__file__).parents[1] / "corpus"
ACCESS = {"member": {"public", "members"}, "guest": {"public"}}
STRONG = 0.3
HANDOVER = "I can't answer that here, so I have passed your question to our team."
NO_ANSWER = "The help pages do not say."
FILLER = re.compile(r"a|an|and|at|can|do|does|for|how|i|if|in|is|it|much|my|of|on|the|to|what|when|who|with")


def words(text):
    return Counter(word.removesuffix("s") for word in re.findall(r"\w+", text.lower()) if not FILLER.fullmatch(word))


def cosine(first, second):
    return sum(first[word] * second[word] for word in first) / (
        math.hypot(*first.values()) * math.hypot(*second.values()) or 1
    )


def sections():
    for page in sorted(CORPUS.glob("*/*.md")):
        for number, section in enumerate(page.read_text().split("\n## ")[1:]):
            title, text = section.strip().split("\n\n")
            yield {"id": f"{page.stem}:{number}", "shelf": page.parent.name, "title": title, "text": text}


def search(question, shelves):
    found = [
        {**section, "score": cosine(words(question), words(f"{section['title']} {section['text']}"))}
        for section in sections()
        if section["shelf"] in shelves
    ]
    return sorted((each for each in found if each["score"]), key=lambda each: -each["score"])[:3]


def write(question, section):
    """The section's text, if it has every word that the question asks about."""
    known = words(f"{section['title']} {section['text']}")
    return section["text"] if words(question).keys() <= known.keys() else NO_ANSWER


def answer(question, viewer=None):
    retrieved = search(question, ACCESS[viewer or "member"])
    draft = write(question, retrieved[0]) if retrieved and retrieved[0]["score"] >= STRONG else None
    message = HANDOVER if draft in (None, NO_ANSWER) else draft
    return {"retrieved": retrieved, "draft": draft, "message": message}


if __name__ == "__main__":
    print(json.dumps(answer(*sys.argv[1:]), indent=2))
