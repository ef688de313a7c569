"""A screen as SVG. Lines, bars and dots are drawn as shapes, so the picture is the same whatever fonts a reader has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from html import escape

from rich.cells import cell_len
from rich.style import Style
from textual.strip import Strip

W, H, MARGIN = 9, 18, 12
_FONT = 'font-family="ui-monospace,Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="15"'
_SHADES = {"█": 1, "▓": 0.8, "▒": 0.5, "░": 0.45}
_BLOCKS = {"▌": (0, W / 2, H), "▆": (H / 4, W, H * 3 / 4 - 1)}
_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))
_ARMS = {"LEFT": (0, H / 2), "RIGHT": (W, H / 2), "UP": (W / 2, 0), "DOWN": (W / 2, H)}


def picture(strips: Sequence[Strip], background: str) -> str:
    paper: defaultdict[str, str] = defaultdict(str)  # a path's attributes: its outline
    ink: defaultdict[str, str] = defaultdict(str)
    words = []
    for row, strip in enumerate(strips):
        x, y = MARGIN, MARGIN + row * H
        for text, style, _ in strip.simplify():
            style = style or Style.null()
            color, behind = (one.get_truecolor().hex if one else background for one in (style.color, style.bgcolor))
            if style.reverse:
                color, behind = behind, color
            if behind != background:
                paper[f'fill="{behind}"'] += _box(x, y, cell_len(text) * W, H)
            face = ' font-weight="bold"' * bool(style.bold) + ' font-style="italic"' * bool(style.italic)
            for word in re.findall(r"[!-~]+|.", text):
                width = cell_len(word) * W
                if shape := _shape(word[0], x, y, color):
                    ink[shape[0]] += shape[1]
                elif word.strip():
                    place = f'x="{x}" y="{y + 14}" textLength="{width}"'
                    words.append(f'<text {place} fill="{color}"{face}>{escape(word)}</text>')
                x += width
    size = f'width="{strips[0].cell_length * W + 2 * MARGIN}" height="{len(strips) * H + 2 * MARGIN}"'
    paths = [f'<path {attributes} d="{outline}"/>' for attributes, outline in (*paper.items(), *ink.items())]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {_FONT}>\n<rect {size} rx="10" fill="{background}"/>'
    return "\n".join([opening, *paths, *words, "</svg>\n"])


def _box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:g} {y:g}h{width:g}v{height:g}h{-width:g}z"


def _shape(glyph: str, x: int, y: int, color: str) -> tuple[str, str] | None:
    name = unicodedata.name(glyph, "")
    if glyph in _SHADES:
        return f'fill="{color}" fill-opacity="{_SHADES[glyph]}"', _box(x, y + 1, W, H - 2)
    if glyph in _BLOCKS:
        top, width, height = _BLOCKS[glyph]
        return f'fill="{color}"', _box(x, y + top, width, height)
    if name.startswith("BRAILLE"):
        dots = (dot for bit, dot in enumerate(_DOTS) if ord(glyph) >> bit & 1)
        outline = "".join(f"M{x + 2 + across * W / 2:g} {y + 2 + down * H / 4:g}h0" for across, down in dots)
        return f'stroke="{color}" stroke-width="3" stroke-linecap="round"', outline
    if not name.startswith("BOX DRAWINGS"):
        return None
    arms = name.replace("HORIZONTAL", "LEFT RIGHT").replace("VERTICAL", "UP DOWN").split()
    ends = [f"{x + _ARMS[arm][0]:g} {y + _ARMS[arm][1]:g}" for arm in arms if arm in _ARMS]
    centre = f"{x + W / 2:g} {y + H / 2:g}"
    outline = f"M{ends[0]}Q{centre} {ends[1]}" if "ARC" in arms else "".join(f"M{centre}L{end}" for end in ends)
    dashes = ' stroke-dasharray="2 3"' * ("DASH" in arms)
    return f'fill="none" stroke="{color}" stroke-width="{3 if "HEAVY" in arms else 1.3}"{dashes}', outline
