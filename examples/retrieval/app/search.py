"""Searches the help pages in corpus/, one section at a time. Needs only the standard library."""

import math
import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path

CORPUS = Path(__file__).resolve().parent.parent / "corpus"
RESULTS = 10
K1, B = 1.2, 0.75  # the usual BM25 settings
FUSION_K = 10

STOP_WORDS = re.compile(
    r"\b(a|an|and|are|at|be|by|can|do|does|for|from|how|i|if|in|is|it|me|my|of|on|or|that|the|to|we|what|"
    r"when|which|with|you|your)\b"
)


def search(query, mode="hybrid"):
    """The best sections for a query, as {id, doc, text}."""
    scores = {"keyword": keyword, "vector": vector, "hybrid": hybrid}[mode](query)
    return [sections()[number] for number in ranked(scores)] if query else overview()


def keyword(query):
    """BM25 over whole words."""
    counts, idf = index(words)
    lengths = [count.total() for count in counts]
    average = sum(lengths) / len(lengths)
    terms = [term for term in words(query) if term in idf]
    return [
        sum(idf[t] * count[t] * (K1 + 1) / (count[t] + K1 * (1 - B + B * length / average)) for t in terms)
        for count, length in zip(counts, lengths, strict=True)
    ]


def vector(query):
    """Cosine of TF-IDF vectors of letter trigrams. Unlike an embedding, it knows spelling, not meaning."""
    wanted = embed(Counter(trigrams(query)))
    return [sum(weight * section.get(gram, 0) for gram, weight in wanted.items()) for section in vectors()]


def hybrid(query):
    """Reciprocal rank fusion of the other two."""
    scores = [0.0] * len(sections())
    for method in (keyword, vector):
        for rank, number in enumerate(ranked(method(query)), 1):
            scores[number] += 1 / (FUSION_K + rank)
    return scores


def ranked(scores):
    matches = [number for number, score in enumerate(scores) if score > 0]
    return sorted(matches, key=lambda number: -scores[number])[:RESULTS]


def words(text):
    return re.findall(r"\w+", STOP_WORDS.sub(" ", text.lower()))


def trigrams(text):
    padded = [f" {word} " for word in re.findall(r"[a-z]+", STOP_WORDS.sub(" ", text.lower()))]
    return [word[start : start + 3] for word in padded for start in range(len(word) - 2)]


def embed(count):
    _, idf = index(trigrams)
    weights = {gram: (1 + math.log(times)) * idf[gram] for gram, times in count.items() if gram in idf}
    norm = math.hypot(*weights.values())
    return {gram: weight / norm for gram, weight in weights.items()}


@cache
def vectors():
    counts, _ = index(trigrams)
    return [embed(count) for count in counts]


@cache
def index(split):
    """How often each term occurs in each section, and how rare each term is."""
    counts = [Counter(split(section["text"])) for section in sections()]
    spread = Counter(term for count in counts for term in count)
    return counts, {term: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) for term, n in spread.items()}


@cache
def sections():
    return [
        {"id": f"{path.stem}:{number}", "doc": path.stem, "text": " ".join(text.split())}
        for path in sorted(CORPUS.glob("*.md"))
        for number, text in enumerate(path.read_text(encoding="utf-8").split("\n## ")[1:])
    ]


def overview():
    """What an empty query shows: the first section of each page."""
    return [section for section in sections() if section["id"].endswith(":0")]


if __name__ == "__main__":
    for result in search(*sys.argv[1:]):
        print(f"{result['id']:14} {result['text'][:90]}")
