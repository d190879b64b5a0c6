"""What an image costs on OpenAI's models."""

import base64
import math
import struct
from dataclasses import dataclass
from typing import Any

from ._request import as_object, as_text

Size = tuple[int, int]

# The API refuses an image of more patches than this.
MAX_PATCHES = 30_000


@dataclass(frozen=True)
class Tiles:
    """The image shrinks to fit 2048 pixels, and its short side to 768. Then it is covered with squares of 512."""

    base: int
    each: int

    def is_fixed(self, detail: str) -> bool:
        return detail == "low"

    def tokens(self, size: Size | None, detail: str) -> int:
        if self.is_fixed(detail):
            return self.base
        short, long = sorted(_within(size or (768, 2048), 2048))
        if short > 768:
            long = long * 768 // short
            short = 768
        return self.base + self.each * _squares((short, long), 512)


@dataclass(frozen=True)
class Limit:
    """An image shrinks until its long side has at most `side` pixels, and then until `patches` cover it."""

    side: int
    patches: int | None = None

    def count(self, size: Size) -> int:
        size = _within(size, self.side)
        patches = _squares(size, 32)
        if self.patches is None or patches <= self.patches:
            return patches
        # The scale that makes the area right, less a little so that one side is a whole number of patches.
        width, height = size
        across = max(1, math.isqrt(self.patches * width // height))
        down = max(1, math.isqrt(self.patches * height // width))
        whole, side = (across, width) if across * height <= down * width else (down, height)
        shrunk = (max(1, width * 32 * whole // side), max(1, height * 32 * whole // side))
        return min(self.patches, _squares(shrunk, 32))

    def most(self) -> int:
        return min(self.patches or MAX_PATCHES, _squares((self.side, self.side), 32))


@dataclass(frozen=True)
class Patches:
    """The image is covered with squares of 32 pixels. A detail that has no limit of its own has that of "auto"."""

    factor: float
    auto: Limit
    low: Limit | None = None
    high: Limit | None = None
    original: Limit | None = None

    def is_fixed(self, detail: str) -> bool:
        return False

    def tokens(self, size: Size | None, detail: str) -> int:
        limit: Limit = getattr(self, detail) or self.auto
        patches = limit.count(size) if size else limit.most()
        if patches > MAX_PATCHES:
            raise ValueError(
                f"an image has {patches:,} patches, and OpenAI refuses more than {MAX_PATCHES:,}: "
                'shrink it, or give detail="high"'
            )
        # A product that is whole may come out a hair above.
        return math.ceil(round(patches * self.factor, 2))


def _within(size: Size, side: int) -> Size:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _squares(size: Size, side: int) -> int:
    return math.ceil(size[0] / side) * math.ceil(size[1] / side)


def read_image(image: Any) -> tuple[Size | None, str]:
    """The size and the detail of an `image_url`. A link is not fetched, and so has no size."""
    image = {"url": image} if isinstance(image, str) else as_object("image_url", image)
    url = as_text("an image's url", image.get("url"))
    detail = image.get("detail") or "auto"
    if detail not in ("auto", "low", "high", "original"):
        raise ValueError(f"an image's detail must be auto, low, high or original, not {detail!r}")
    return _size_in_url(url) if url[:5].lower() == "data:" else None, detail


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
