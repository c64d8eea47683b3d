"""What a request to a model host does, as its method and path tell."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any


class Operation(Enum):
    GENERATE = auto()
    EMBED = auto()
    """Reranking too: its reply is no random draw either."""
    IMAGE = auto()
    SPEECH = auto()
    TRANSCRIBE = auto()
    OCR = auto()
    OTHER_INFERENCE = auto()
    """Such as a batch, a video or an assistant's run."""
    FREE = auto()
    """It costs nothing, and changes no reply that may be shared."""
    MANAGE = auto()
    """It costs nothing, but may change what the server answers."""
    UNKNOWN = auto()


_POSTS = {
    Operation.FREE: (
        r"/(count[_-]tokens|input_tokens|(de)?tokenize|moderations|traces/ingest|api/show|cancel)$",
        r":(countTokens|computeTokens|cancel|fetchPredictOperation)$|/count-tokens:rawPredict$",
        # Only its new id reaches what these make, and a request in a stored conversation is never shared.
        r"(^|/v\d\w*|/openai)/(files|assistants|vector_stores|containers)$",
        r"/(threads|cachedContents|fileSearchStores|uploads|uploads/[^/]+/(parts|complete))$",
        r"/threads/(?!runs$)[^/]+(/messages(/[^/]+)?)?$|/conversations/[^/]+/items$",
    ),
    Operation.OTHER_INFERENCE: (
        r"/(batches|batch/jobs|responses/compact|videos|decisions|classify|async-invoke)$",
        r"/threads(/[^/]+)?/runs(/[^/]+/submit_tool_outputs)?$|/conversations/",
        r":(predict|predictLongRunning|batchGenerateContent|asyncBatchEmbedContent)$",
    ),
    Operation.GENERATE: (
        r"/(completions|responses|interactions)$",
        r":(generateContent|streamGenerateContent|rawPredict|streamRawPredict)$",
        r"/(converse|converse-stream|invoke-with-response-stream)$",
    ),
    Operation.EMBED: (r"/(embeddings|embed|rerank)$|:(embedContent|batchEmbedContents)$",),
    Operation.IMAGE: (r"/images/(generations|edits|variations)$",),
    Operation.SPEECH: (r"/audio/speech$",),
    Operation.TRANSCRIBE: (r"/audio/(transcriptions|translations)$",),
    Operation.OCR: (r"/ocr$",),
    Operation.MANAGE: (
        r"/api/(create|pull|push|copy|delete|blobs/[^/]+)$",
        r"/(files|assistants|vector_stores|containers|fileSearchStores|cachedContents|skills|memory_stores)(/|$)",
    ),
}
"""The first that matches the path counts."""
_PATTERNS = {operation: re.compile("|".join(patterns)) for operation, patterns in _POSTS.items()}
_COMMON_WORDS = ("/messages", "/chat", "/generate", "/complete", "/invoke")
"""Any server may have such a path, so it generates only if the request has a model or a chat's messages."""
_ANY_MODEL = ("/invoke", ":predict")
"""Bedrock and Vertex serve every kind of model at these."""
_EMBEDDING_MODEL = re.compile("embed|rerank")
_STORE_SEARCH = re.compile(r"/vector_stores/[^/]+/search$")
_CONVERSATION = re.compile(r"/(threads|conversations)/")


def operation_of(method: str, path: str, model: str, fields: Mapping[str, Any]) -> Operation:
    if method in ("GET", "HEAD", "OPTIONS"):
        return Operation.FREE
    if method != "POST":
        return Operation.FREE if _CONVERSATION.search(path) else Operation.MANAGE
    if path.endswith(_ANY_MODEL) and _EMBEDDING_MODEL.search(model):
        return Operation.EMBED
    if path.endswith("/conversations"):
        # OpenAI only makes one there, but Mistral also answers its first inputs.
        return Operation.OTHER_INFERENCE if "inputs" in fields else Operation.FREE
    if _STORE_SEARCH.search(path):
        return Operation.FREE
    for operation, pattern in _PATTERNS.items():
        if pattern.search(path):
            return operation
    if path.endswith(_COMMON_WORDS) and (model or "messages" in fields):
        return Operation.GENERATE
    return Operation.UNKNOWN
