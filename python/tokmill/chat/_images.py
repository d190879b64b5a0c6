"""What an image costs on OpenAI's models."""

import base64
import math
import struct
from dataclasses import dataclass
from typing import Any

from ._request import as_object, as_text

Size = tuple[int, int]


@dataclass(frozen=True)
class Tiles:
    """The image shrinks to fit 2048 pixels, and its short side to 768. Then it is covered with squares of 512."""

    base: int
    each: int
    # Whether the rule has been held against counts from the API.
    checked: bool = False

    def tokens(self, size: Size | None, detail: str) -> int:
        if detail == "low":
            return self.base
        short, long = sorted(size or (768, 2048))
        scale = min(1, 2048 / long, 768 / short)
        return self.base + self.each * math.prod(math.ceil(max(1, round(side * scale)) / 512) for side in (short, long))


@dataclass(frozen=True)
class Patches:
    """The image shrinks until `most` squares of 32 pixels cover it, whatever the detail."""

    factor: float
    most: int = 1536
    checked = False

    def tokens(self, size: Size | None, detail: str) -> int:
        most = 10_000 if detail == "original" else self.most
        sides = [side / 32 for side in size or (32 * most, 32)]
        if math.prod(map(math.ceil, sides)) > most:
            sides = [side * math.sqrt(most / math.prod(sides)) for side in sides]
            # It shrinks a little more, so that one side is a whole number of squares.
            snug = min(max(1, math.floor(side + 1e-9)) / side for side in sides)
            sides = [side * snug - 1e-9 for side in sides]
        return math.ceil(min(most, math.prod(map(math.ceil, sides))) * self.factor)


def image_tokens(image: Any, rule: Tiles | Patches) -> tuple[int, bool]:
    """The tokens of an `image_url`, and whether they are exact. A link is not fetched: it costs the most it could."""
    image = {"url": image} if isinstance(image, str) else as_object("image_url", image)
    url = as_text("an image's url", image.get("url"))
    detail = image.get("detail") or "auto"
    if detail not in ("auto", "low", "high", "original"):
        raise ValueError(f"an image's detail must be auto, low, high or original, not {detail!r}")
    size = _size_in_url(url) if url[:5].lower() == "data:" else None
    return rule.tokens(size, detail), rule.checked and (size is not None or detail == "low")


def _size_in_url(url: str) -> Size:
    try:
        size = _size(base64.b64decode(url.partition(",")[2] + "=="))
    except (ValueError, struct.error):
        size = None
    if size is None or 0 in size:
        raise ValueError("an image's data: URL does not hold a PNG, JPEG, GIF or WebP file in base64")
    return size


def _size(file: bytes) -> Size | None:
    if file.startswith(b"\x89PNG\r\n\x1a\n"):
        return struct.unpack_from(">II", file, 16)
    if file.startswith((b"GIF87a", b"GIF89a")):
        return struct.unpack_from("<HH", file, 6)
    if file.startswith(b"\xff\xd8"):
        return _jpeg_size(file)
    match file[8:16]:
        case b"WEBPVP8 ":
            width, height = struct.unpack_from("<HH", file, 26)
            return width & 0x3FFF, height & 0x3FFF
        case b"WEBPVP8L":
            [bits] = struct.unpack_from("<I", file, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"WEBPVP8X":
            width, height = (int.from_bytes(side, "little") for side in struct.unpack_from("3s3s", file, 24))
            return width + 1, height + 1
    return None


def _jpeg_size(file: bytes) -> Size | None:
    at = 2
    while file[at : at + 1] == b"\xff":
        kind, length = struct.unpack_from(">BH", file, at + 1)
        # The segments that start a frame. The three other kinds in their range are tables.
        if 0xC0 <= kind <= 0xCF and kind not in (0xC4, 0xC8, 0xCC):
            height, width = struct.unpack_from(">HH", file, at + 5)
            return width, height
        at += 1 if kind == 0xFF else 2 + length
    return None
