"""Dates, months and times as people write them: 31/03/26, 01-Jan-2026, 1949-01, 3/1/2026 4:05 PM."""

import datetime as dt
import re
from collections.abc import Collection, Sequence
from functools import cache

from dbmine.engines.formats import Format
from dbmine.engines.fragments import Sql, cast, literal, sql, step, type_name
from dbmine.engines.readers.values.markers import trimmed

ISO = "%Y-%m-%d"
_ZONED = "TIMESTAMP WITH TIME ZONE"
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_FIELDS = {
    "%Y": "(?P<Y>[0-9]{4})",
    "%y": "(?P<y>[0-9]{2})",
    "%m": "(?P<m>[0-9]{1,2})",
    "%d": "(?P<d>[0-9]{1,2})",
    "%b": f"(?P<b>(?i:{'|'.join(f'{month}|{month[:3]}' for month in _MONTHS)}))",
}
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}
_PATTERNS = {
    **dict.fromkeys([ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%Y-%b-%d", "%d%b%Y"], ""),
    **{form.replace(" ", gap): order for order, forms in _ORDERS.items() for form in forms for gap in "/-."},
    **{f"%d{gap}%b{gap}{year}": "" for gap in " -/" for year in ("%Y", "%y")},
    **dict.fromkeys(["%b %d, %Y", "%b %d %Y", "%d %b, %Y", "%b-%d-%Y"], ""),
    **dict.fromkeys(["%Y-%m", "%Y/%m", "%YM%m", "%m/%Y", "%m-%Y", "%Y-%b", "%Y %b"], ""),
    **{f"%b{gap}{year}": "" for gap in " -/" for year in ("%Y", "%y")},
}
"""Each with its order, where day, month and year could be taken for one another."""
_CLOCK = r"(?P<clock>([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?)( ?(?P<half>[AaPp][Mm]))?"
_ZONE = "( ?(?P<zone>Z|UTC|GMT|[-+][0-9]{2}(:?[0-9]{2})?))?"
_MARKS = {pattern: set(re.sub("%.", "", pattern)) for pattern in _PATTERNS}


def candidates(cells: Collection[str], own_pattern: str | None = None) -> list[Format]:
    """The formats that fit all the cells: several if the order of day, month and year is open."""
    if own_pattern and all(_fits_own(own_pattern, cell) for cell in cells):
        type = _ZONED if "%z" in own_pattern else "TIMESTAMP" if re.search("%[HI]", own_pattern) else "DATE"
        return [Format("date", type, "own", pattern=own_pattern)]
    first = next(iter(cells))
    if re.fullmatch(r"[^0-9]*|-?[0-9]*[.,]?[0-9]*", first):
        return []
    if all(re.fullmatch(_CLOCK, cell) for cell in cells):
        return [Format("time", "TIME")]
    found = []
    for pattern, order in _PATTERNS.items():
        if _MARKS[pattern] <= set(first) and all(_day(pattern, cell) for cell in cells):
            parts = [match.groupdict() for cell in cells if (match := _regex(pattern).fullmatch(cell))]
            if "%d" not in pattern and (_are_days(parts) or _are_seasons(parts)):
                continue
            timed, zoned = (any(part.get(field) for part in parts) for field in ("clock", "zone"))
            type = _ZONED if zoned else "TIMESTAMP" if timed else "DATE"
            found.append(Format("date", type, order, pattern=pattern))
    return found


def likely(formats: list[Format], cells: Collection[str]) -> list[Format]:
    """Of rival orders, those that people would mean.

    Points go with the day first. A short year comes last, unless that has years outnumber the days.
    """
    by_order = {format.convention: format for format in formats}
    if "dmy" in by_order and "." in by_order["dmy"].pattern:
        by_order.pop("mdy", None)
    if "ymd" in by_order and len(by_order) > 1:
        fields = [re.findall("[0-9]+", cell) for cell in cells]
        if len({field[2] for field in fields}) <= max(3, len({field[0] for field in fields})):
            del by_order["ymd"]
    return list(by_order.values())


def misfit(cells: Sequence[str]) -> str | None:
    """The first cell that is not a date as most of the cells write them, if most do."""
    patterns = [p for p in _PATTERNS if any(_MARKS[p] <= set(cell) and _day(p, cell) for cell in cells[:3])]
    odd = min(([cell for cell in cells if not _day(p, cell)] for p in patterns), key=len, default=[])
    return odd[0] if 0 < len(odd) <= len(cells) / 2 else None


def is_plain(format: Format, cell: Sql, cast: Sql) -> Sql | None:
    """Whether the cell's cast, which is quick, is also right. None if it never is."""
    if format.pattern != ISO or format.type not in ("DATE", "TIMESTAMP"):
        return None
    if format.type == "DATE":
        return sql("strlen({x}) = 10 AND {x} LIKE '____-%'", x=cell)
    return sql("strlen({x}) = 19 AND {x} LIKE '____-________:__:%'", x=cell)


def parsed(format: Format, cell: Sql) -> Sql:
    """The date, time or timestamp, or NULL where the cell does not fit."""
    text = trimmed(cell)
    if format.convention == "own":
        return cast(sql("try_strptime({x}, {pattern})", x=text, pattern=literal(format.pattern)), format.type)
    return _written(format, text)


def described(format: Format) -> str:
    """What a note says of the reading, or nothing for ISO dates."""
    if format.pattern in ("", ISO):
        return ""
    words = {"%Y": "yyyy", "%y": "yy", "%m": "mm", "%d": "dd", "%b": "Mon"}
    shown = re.sub("%.", lambda code: words.get(code[0], code[0]), format.pattern)
    return f"{'dates' if '%d' in format.pattern or format.convention else 'months'} written {shown}"


def meaning(format: Format, cell: str) -> str:
    """A cell's day as this format takes it, for a message."""
    return str(_day(format.pattern, cell))


def _written(format: Format, text: Sql) -> Sql:
    regex = re.compile(_CLOCK) if format.kind == "time" else _regex(format.pattern, format.type)
    groups = [group for group in ("day", "clock", "half", "zone") if group in regex.groupindex]
    # DuckDB numbers no more than nine groups.
    numbered = re.sub(r"\((?![?])|\(\?P<.>", "(?:", regex.pattern)
    whole = literal(f"^{re.sub('[?]P<[a-z]+>', '', numbered)}$")
    parts = {
        group: sql("regexp_extract({text}, {regex}, {at})", text=text, regex=whole, at=at)
        for at, group in enumerate(groups, 1)
    }
    if format.kind == "time":
        day = sql("CASE WHEN {clock} <> '' THEN '1970-01-01' END", clock=parts["clock"])
    else:
        patterns = [*map(literal, dict.fromkeys([format.pattern, format.pattern.replace("%b", "%B")]))]
        day = sql("CAST(try_strptime({day}, [{patterns}]) AS DATE)", day=parts["day"], patterns=patterns)
    if format.type == "DATE":
        return day
    moment = step(
        "readers/moment",
        "duckdb",
        day=day,
        clock=parts["clock"],
        half=parts["half"],
        zone=parts.get("zone", literal("")),
        type=type_name(_ZONED if format.type == _ZONED else "TIMESTAMP"),
    )
    return cast(moment, "TIME") if format.kind == "time" else moment


@cache
def _regex(pattern: str, type: str = _ZONED) -> re.Pattern[str]:
    """It takes no time of day, and no zone, that the type would drop."""
    fields = dict(_FIELDS)
    if "%d" not in pattern:  # 1234-5 is a code
        fields["%Y"] = "(?P<Y>(1[89]|2[01])[0-9]{2})"
    if pattern in ("%Y-%m", "%Y/%m") or ("." in pattern and "%y" in pattern):  # and 1.2.10 a version
        fields |= {"%m": "(?P<m>[0-9]{2})", "%d": "(?P<d>[0-9]{2})"}
    day = re.sub(r"%.|[^\w ,/-]", lambda code: fields.get(code[0]) or re.escape(code[0]), pattern)
    clock = "" if type == "DATE" else f"((T|,? +){_CLOCK}{_ZONE * (type == _ZONED)})?"
    return re.compile(f"(?P<day>{day}){clock}")


def _day(pattern: str, cell: str) -> dt.date | None:
    if not (match := _regex(pattern).fullmatch(cell)):
        return None
    part = match.groupdict()
    year = int(part["Y"]) if "Y" in part else 1969 + (int(part["y"]) - 69) % 100  # as strptime has it
    month = int(part["m"]) if "m" in part else [m[:3] for m in _MONTHS].index(part["b"][:3].lower()) + 1
    try:
        return dt.date(year, month, int(part.get("d", 1)))
    except ValueError:
        return None


def _are_days(parts: list[dict[str, str]]) -> bool:
    """Whether Jan-01, Jan-02 and so on are days without a year, and not Januaries."""
    numbers = {int(part.get("y", 0)) for part in parts}
    return len(numbers) > 12 and numbers <= set(range(1, 32))


def _are_seasons(parts: list[dict[str, str]]) -> bool:
    """Whether 2009-10, 2010-11 and so on each span two years, and are not an October and a November."""
    spans = {(int(part.get("Y", 0)), int(part.get("m", 0))) for part in parts}
    return len(spans) > 1 and all(end == (start + 1) % 100 for start, end in spans)


def _fits_own(pattern: str, cell: str) -> bool:
    try:
        return bool(dt.datetime.strptime(cell, pattern.replace("%-", "%")))
    except (ValueError, re.error):
        return False
