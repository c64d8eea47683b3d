"""Small images and PDFs."""

import base64
import struct
import zlib


def png(red, green=0, blue=0):
    """One pixel."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, pixels = struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0), zlib.compress(bytes([0, red, green, blue]))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def pdf(pages, packed=False):
    """The objects that say how many pages there are, perhaps in a compressed stream."""
    objects = b"<</Type /Pages>>\n" + b"<</Type /Page /Parent 1 0 R>>\n" * pages
    if packed:
        objects = b"<</Type/ObjStm/Filter/FlateDecode>>\nstream\n" + zlib.compress(objects) + b"\nendstream\n"
    return b"%PDF-1.5\n" + objects + b"%%EOF\n"


def b64(data):
    return base64.b64encode(data).decode()
