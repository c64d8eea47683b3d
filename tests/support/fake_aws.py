"""AWS's request signatures and binary event streams, for the fake provider."""

import hashlib
import hmac
import json
import re
import struct
import zlib
from urllib.parse import quote

AWS_ENV = {"AWS_ACCESS_KEY_ID": "made-up-access-key-id", "AWS_SECRET_ACCESS_KEY": "made-up-secret-access-key"}
"""A signature with these is checked. One with any others is taken on trust."""
_AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)")


def is_signed(target, headers, body):
    """Whether a POST has a sound Signature Version 4."""
    found = _AUTHORIZATION.fullmatch(headers.get("authorization", ""))
    if not found:
        return False
    key_id, scope, names, signature = found.groups()
    if key_id != AWS_ENV["AWS_ACCESS_KEY_ID"]:
        return True
    path, _, query = target.partition("?")
    lines = "".join(f"{name}:{' '.join(headers.get(name, '').split())}\n" for name in names.split(";"))
    query = "&".join(sorted(query.split("&")))
    request = "\n".join(["POST", quote(path), query, lines, names, hashlib.sha256(body).hexdigest()])
    digest = hashlib.sha256(request.encode()).hexdigest()
    signed = "\n".join(["AWS4-HMAC-SHA256", headers.get("x-amz-date", ""), scope, digest])
    key = f"AWS4{AWS_ENV['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in (*scope.split("/"), signed):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


def aws_event(name, payload, kind="event"):
    """One message of a stream. Its kind may also be `exception`."""
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    content = headers + json.dumps(payload).encode()
    lengths = struct.pack(">II", len(content) + 16, len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + content
    return message + struct.pack(">I", zlib.crc32(message))
