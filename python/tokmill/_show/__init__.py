"""A text's tokens, drawn for a terminal, a notebook or a page."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple, Protocol
from unicodedata import category

from .._terminal import paint, printable, wants_colour

_MARKS = {" ": "·", "\n": "↵", "\t": "→", "\r": "␍"}
_SUPERSCRIPT = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
# Black on pastels from the 256-colour table, which reads on light and dark terminals alike.
_COLOURS = [f"38;5;16;48;5;{background}" for background in (153, 223, 157, 218, 183, 229)]
_UNKNOWN_COLOUR = "38;5;231;48;5;160"
_HUES = (210, 30, 130, 335, 270, 55)

# The tints are translucent, so one style suits a light page and a dark one.
_STYLE = """
.tokmill{display:flex;flex-wrap:wrap;gap:1.5em 2.5em}
.tokmill section{flex:1 1 17em;min-width:0;position:relative}
.tokmill header{font:14px system-ui,sans-serif;margin-bottom:.6em;overflow-wrap:anywhere}
.tokmill .text{font:15px/1.9 ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;direction:ltr}
.tokmill .text>span{display:inline-block;vertical-align:top;max-width:100%;overflow-wrap:anywhere;line-height:1.6;
margin:.15em 0;padding:0 1px;border-radius:3px;unicode-bidi:isolate}
.tokmill .dropped{opacity:.4}
.tokmill .unknown{background:#d70000;color:#fff}
.tokmill .added{outline:1px dashed;outline-offset:-1px}
.tokmill sup{font-size:.7em;font-weight:bold;line-height:0}
.tokmill small{display:block;font-size:.65em;padding:0 2px;opacity:.75}
.tokmill [data-tip]:hover{outline:2px solid}
.tokmill [data-tip]:hover::after{content:attr(data-tip);display:block;position:absolute;left:0;right:0;z-index:1;
margin-top:4px;padding:.4em .7em;border-radius:4px;background:#30343c;color:#fff;font-size:13px;white-space:pre-wrap;
pointer-events:none}
""" + "".join(f".tokmill .c{nth}{{background:hsl({hue} 90% 55%/.33)}}\n" for nth, hue in enumerate(_HUES))

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Tokens</title>
<style>:root{{color-scheme:light dark}}body{{margin:1.5em}}</style>
{}
</html>
"""


def visible(text: str | bytes) -> str:
    """`printable`, with marks for white space. Bytes that are not whole characters are written in hexadecimal."""
    text = text if isinstance(text, str) else text.decode(errors="backslashreplace")
    # A combining mark needs something to stand on.
    base = "◌" if text and category(text[0]).startswith("M") else ""
    return base + printable("".join(_MARKS.get(c, c) for c in text))


class Tokenizer(Protocol):
    """What drawing needs of an `Encoding`."""

    name: str

    @property
    def unk_id(self) -> int | None: ...

    def decode_single_token_bytes(self, token: int) -> bytes: ...

    def _cells(self, text: str, allow_special: bool, add_special_tokens: bool) -> list[tuple[str, list[int]]]: ...


class _Cell(NamedTuple):
    """Whole characters and their tokens, of which dropped text has none."""

    lines: list[str]
    ends_line: bool
    ids: list[int]
    hue: int
    is_unknown: bool
    is_added: bool


class Shown:
    """Draws itself as HTML in a notebook, and as text at a prompt or when printed."""

    def __init__(
        self, enc: Tokenizer, text: str, allow_special: bool = False, add_special_tokens: bool = False
    ) -> None:
        self._enc = enc
        self._parts = enc._cells(text, allow_special, add_special_tokens)
        count = sum(len(ids) for _, ids in self._parts)
        self._summary = f"{count:,} token{'s' * (count != 1)}"

    def __repr__(self) -> str:
        return "\n".join(self._lines(wants_colour()))

    def _repr_html_(self) -> str:
        return _side_by_side([self], with_ids=False)

    def _cells(self) -> Iterator[_Cell]:
        hue = -1
        for text, ids in self._parts:
            if ids:
                hue = (hue + 1) % len(_HUES)
            *ended, last = text.split("\n")
            lines = [visible(line + "\n") for line in ended]
            if last:
                lines.append(visible(last))
            # A token that the model adds, such as [CLS], has no text.
            if not text:
                lines.append(visible(self._enc.decode_single_token_bytes(ids[0])))
            yield _Cell(lines, text.endswith("\n"), ids, hue, self._enc.unk_id in ids, not text)

    def _spans(self, colour: bool) -> Iterator[tuple[str, str, list[int], bool]]:
        """The text, its style, the IDs to write under it, and whether a line ends there."""
        for cell in self._cells():
            style = _UNKNOWN_COLOUR if cell.is_unknown else _COLOURS[cell.hue] if cell.ids else "2"
            *first, last = cell.lines
            yield from ((line, style, [], True) for line in first)
            if len(cell.ids) > 1 or not (colour or cell.ids):
                last += str(len(cell.ids)).translate(_SUPERSCRIPT)
            if cell.is_unknown and not colour:
                last += "⁇"
            yield last, style, cell.ids, cell.ends_line

    def _lines(self, colour: bool) -> Iterator[str]:
        """With no colour, a bar ends each token."""
        line: list[str] = []
        for text, style, ids, ends_line in self._spans(colour):
            line.append(paint(text, style) if colour else text)
            if not colour and (ids or not ends_line):
                line.append("│")
            if ends_line:
                yield "".join(line)
                line = []
        if line:
            yield "".join(line)

    def _lines_with_ids(self, colour: bool, width: int) -> Iterator[str]:
        from rich.cells import cell_len

        above = below = ""
        used = 0
        ended = False
        for text, style, ids, ends_line in self._spans(colour):
            numbers = ",".join(map(str, ids))
            room = max(cell_len(text), len(numbers)) + 1
            if used and (ended or used + room > width):
                yield from (above.rstrip(), below.rstrip())
                above = below = ""
                used = 0
            above += (paint(text, style) if colour else text) + " " * (room - cell_len(text))
            below += numbers.ljust(room)
            used += room
            ended = ends_line
        if used:
            yield from (above.rstrip(), below.rstrip())

    def _tip(self, token: int) -> str:
        data = self._enc.decode_single_token_bytes(token)
        return f"ID {token}   {visible(data)}   bytes {data.hex(' ')}"

    def _html(self, with_ids: bool) -> Iterable[str]:
        yield f"<section><header><b>{escape(printable(self._enc.name))}</b> {self._summary}</header><div class=text>"
        for cell in self._cells():
            kind = "unknown" if cell.is_unknown else f"c{cell.hue}" if cell.ids else "dropped"
            tip = escape("\n".join(map(self._tip, cell.ids)) or "no token")
            classes = f"{kind} added" if cell.is_added else kind
            start = f'<span class="{classes}" data-tip="{tip}">'
            yield "</span><br>".join(start + escape(line) for line in cell.lines)
            if len(cell.ids) > 1:
                yield f"<sup>{len(cell.ids)}</sup>"
            if with_ids:
                yield f"<small>{' '.join(map(str, cell.ids))}</small>"
            yield "</span><br>" if cell.ends_line else "</span>"
        yield "</div></section>"


def _side_by_side(views: Sequence[Shown], with_ids: bool) -> str:
    sections = "".join(part for view in views for part in view._html(with_ids))
    # The two classes keep a notebook's MathJax away from the dollar signs of the text.
    return f'<style>{_STYLE}</style><div class="tokmill tex2jax_ignore mathjax_ignore">{sections}</div>'


def page(views: Sequence[Shown], with_ids: bool) -> str:
    return _PAGE.format(_side_by_side(views, with_ids))
