"""HTML in which a `str` is always text: only `tag` makes markup."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, LiteralString, TypeAlias

MOST_ROWS = 1000
# Nothing is fetched, even if a page were made to ask.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


@dataclass(frozen=True)
class Html:
    text: str


Content: TypeAlias = Html | str | Iterable["Content"] | None


def tag(element: LiteralString, /, *children: Content, **attributes: object) -> Html:
    """An element. In an attribute's name, `_` is a hyphen, and is dropped from the end, as in `class_`."""
    pairs = {key.rstrip("_").replace("_", "-"): x for key, x in attributes.items() if x not in (None, "")}
    spelt = "".join(
        f' {k}="{round(x, 2) if isinstance(x, float) else escape(str(x))}"' for k, x in pairs.items()
    )
    return Html(f"<{element}{spelt}>{_text(children)}</{element}>")


def page(title: str, *sections: Content) -> str:
    style, script = (Path(__file__).with_name(f"page.{kind}").read_text("utf-8") for kind in ("css", "js"))
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width">{tag("title", title).text}<style>{style}</style>'
    )
    body = tag("body", tag("h1", title), tag("main", sections), tag("script", Html(script)))
    return f'<!doctype html>\n<html lang="en"><head>{head}</head>{body.text}</html>\n'


def card(title: str, *children: Content, wide: bool = False) -> Html:
    return tag("section", tag("h2", title), children, class_="wide" if wide else None)


def notes(lines: Sequence[str]) -> Html | None:
    return card("Notes", tag("ul", [tag("li", line) for line in lines]), wide=True) if lines else None


def table(columns: Iterable[str], rows: Sequence[Sequence[Any]], total: int | None = None) -> Html:
    """A table that sorts by a click on a heading. It says so if it holds only the first rows."""
    shown, total = rows[:MOST_ROWS], total or len(rows)
    head = tag("thead", tag("tr", [tag("th", tag("button", column)) for column in columns]))
    body = tag("tbody", [tag("tr", map(_cell, row)) for row in shown])
    cut = tag("p", f"The first {len(shown):,} of {total:,} rows.") if total > len(shown) else None
    return tag("div", cut, tag("div", tag("table", head, body, class_="sortable"), class_="scroll"))


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, list | tuple):
        in_steps = bool(value) and all(isinstance(step, list) for step in value)  # a sequential pattern
        return (" → " if in_steps else ", ").join(map(shown, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} = {shown(item)}" for key, item in value.items())
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _cell(value: Any) -> Html:
    if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
        return tag("td", shortened(shown(value), 600))
    return tag("td", shown(value), data_number=str(max(-1e308, min(1e308, value))))


def _text(content: Content) -> str:
    if isinstance(content, Html):
        return content.text
    if isinstance(content, str):
        return escape(content.replace("\0", "␀"))
    return "".join(map(_text, content or ()))
