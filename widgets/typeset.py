"""Markdown and plain text as lines in the theme's colours."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, JustifyMethod, RenderableType
from rich.markdown import Heading, Markdown, MarkdownElement
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual.color import Color
from textual.strip import Strip

from foldline.core.policy.wording import printable

# With HTML on, `Vec<T>` in a summary would lose its `<T>`.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


class _Heading(Heading):
    LEVEL_ALIGN: ClassVar[dict[str, JustifyMethod]] = {}
    new_line = False


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {**Markdown.elements, "heading_open": _Heading}


def markdown(text: str, width: int, colors: Mapping[str, str]) -> tuple[Strip, ...]:
    document = _Markdown("", code_theme="ansi_dark", hyperlinks=False)
    document.parsed = _PARSER.parse(printable(text))
    strips = _strips(document, width, colors)
    # Drop the blank line at the top and after each heading, since the pane has few rows.
    tight = (True, *map(_is_heading, strips))
    return tuple(strip for strip, follows in zip(strips, tight, strict=False) if strip.text.strip() or not follows)


def _is_heading(strip: Strip) -> bool:
    return any(segment.style and "heading" in segment.style.meta for segment in strip)


def plain(text: str, words: Sequence[str], width: int, colors: Mapping[str, str]) -> tuple[Strip, ...]:
    body = Text(printable(text), overflow="fold", tab_size=4)
    if words:
        body.highlight_words(words, "match", case_sensitive=False)
    return _strips(body, width, colors)


def _strips(renderable: RenderableType, width: int, colors: Mapping[str, str]) -> tuple[Strip, ...]:
    def ink(name: str, bold: bool = False) -> Style:
        return Style(color=Color.parse(colors[name]).rich_color, bold=bold or None)

    heading = ink("secondary", bold=True) + Style.from_meta({"heading": True})
    styles = {f"markdown.h{level}": heading for level in range(1, 7)}
    styles |= {f"markdown.{name}": ink("primary") for name in ("item.bullet", "item.number", "link", "link_url")}
    styles |= {f"markdown.{name}": ink("primary") for name in ("block_quote", "table.border", "table.header")}
    styles |= {"markdown.code": ink("success"), "match": ink("warning", bold=True) + Style(reverse=True)}
    console = Console(width=width, theme=Theme(styles), legacy_windows=False)
    lines = console.render_lines(renderable, pad=False)
    # Escape control characters again, since parsing turns an entity such as `&#x202e;` into one.
    return tuple(Strip([Segment(printable(part.text), part.style) for part in parts]) for parts in lines)
