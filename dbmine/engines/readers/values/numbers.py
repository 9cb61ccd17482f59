"""Numbers as people write them: 1,021.90, 1.021,90, $5, (5), 12% and 1200 kg."""

import re
from collections.abc import Collection
from functools import cache

from dbmine.engines.formats import Format
from dbmine.engines.fragments import Sql, literal, sql, step, type_name
from dbmine.engines.readers.values.markers import SPACES, trimmed

_SPACE = "[ \u00a0\u202f\u2009]"
_THOUSANDS = {"": "", ",": ",", ".": r"\.", " ": _SPACE, "'": "['’]"}
_CURRENCY = re.compile(
    r"[A-Z]{0,2}[$€£¥￥₹₩₽₺₪₫฿₱₦]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|Kč|Rs\.?"
)
_UNIT = re.compile(
    r"[%‰]|°[CF]?|[℃℉]|[kmµ]?g|lbs?|oz|[kcmµn]?m[²³]?|mi|ft|in|ms|s|sec|min|h|hrs?|m?[lL]|km/h|m/s|mph"
    r"|[kMG]?(Hz|Wh?)|V|[kKMGT]B|kcal|hp|cc|px"
)
_AROUND = re.compile(r"([^0-9]*?)[.,]?[0-9](?:.*[0-9])?[.,]?([^0-9]*)")
_WHOLE = re.compile("0|-?[1-9][0-9]{0,17}")
_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})(?:\.(?!$)|$)){4}")
"""An IP address may look like a number with points between its thousands."""
_INFINITY = "[-+]?(?i:inf|infinity)"
_WHOLE_TYPES = {"BIGINT": 2**63, "HUGEINT": 2**127}


def candidates(cells: Collection[str], wanted: bool) -> list[Format]:
    """The formats that fit all the cells: two if 1.200 may be either. Unless `wanted`, 007 is a code."""
    if all(map(_WHOLE.fullmatch, cells)):
        return [Format("number", "BIGINT")]
    if not wanted and all(map(_ADDRESS.fullmatch, cells)):
        return []
    unit = _common_unit(cells)
    if unit is None:
        return []
    found = [format for decimal in ".," if (format := _with_mark(cells, decimal, unit, wanted))]
    if len(found) == 2 and not any("." in cell or "," in cell for cell in _without(unit, cells)):
        return [Format("number", found[0].type, "", found[0].thousands, unit)]
    return found


def look_grouped(cells: Collection[str]) -> bool:
    """Whether the cells are like 950 and 1.200: decimals would be 950.000 and 1.200, or 950 and 1.2."""
    has_whole = any("." not in cell and re.search("[1-9]", cell) for cell in cells)
    return has_whole and any(re.search(r"\.[0-9]{2}0", cell) for cell in cells)


def is_plain(format: Format, cell: Sql, cast: Sql) -> Sql | None:
    """Whether the cell's cast, which is quick, is also right. None if it never is."""
    if format.convention == "," or format.unit:
        return None
    if format.type == "DOUBLE":  # a cast would take 2026_01 for a number
        return sql("isfinite({x}) AND NOT contains({cell}, '_')", x=cast, cell=cell)
    return sql("CAST({x} AS VARCHAR) = {cell}", x=cast, cell=cell)


def parsed(format: Format, cell: Sql) -> Sql:
    """The number, or NULL where the cell does not fit."""
    text, type = trimmed(cell), type_name(format.type)
    bare = sql("replace({text}, {unit}, '')", text=text, unit=literal(format.unit)) if format.unit else text
    return step(
        "readers/number",
        "duckdb",
        text=text,
        bare=bare,
        pattern=literal(_pattern(format).pattern),
        noise=literal(f"[^0-9eE{format.convention or '.'}+-]"),
        type=type,
    )


def described(format: Format) -> str:
    """What a note says of the reading, or nothing for plain numbers."""
    traits = ["a decimal comma"] * (format.convention == ",")
    traits += [f'"{format.thousands}" between thousands'] * bool(format.thousands)
    written = f" with {' and '.join(traits)}" if traits else ""
    return f"numbers{f' in {format.unit}' * bool(format.unit)}{written}" if traits or format.unit else ""


def meaning(format: Format, cell: str) -> str:
    """A cell's digits as this format takes them, for a message."""
    digits = re.sub(f"[^0-9{format.convention}]", "", cell).replace(",", ".")
    return f"{float(digits):.15g}"


def _with_mark(cells: Collection[str], decimal: str, unit: str, wanted: bool) -> Format | None:
    whole = not any(re.search(f"[{decimal}eEnN]", cell) for cell in _without(unit, cells))
    types = [_whole_type(cells) if whole else None, "DOUBLE" if wanted or not whole else None]
    formats = (
        Format("number", type, decimal, thousands, unit)
        for thousands in _THOUSANDS
        for type in types
        if type and thousands != decimal
    )
    return next((format for format in formats if all(map(_pattern(format).fullmatch, cells))), None)


def _whole_type(cells: Collection[str]) -> str | None:
    """None for more digits than any type keeps: those are codes."""
    longest = max((re.sub("[^0-9]", "", cell) for cell in cells), key=lambda digits: (len(digits), digits))
    return next((type for type, limit in _WHOLE_TYPES.items() if int(longest[:50] or 0) < limit), None)


def _without(unit: str, cells: Collection[str]) -> list[str]:
    return [cell.replace(unit, "") for cell in cells]


def _common_unit(cells: Collection[str]) -> str | None:
    """The one currency or unit beside the digits, if any. None if something else is there."""
    units = set()
    for cell in cells:
        if around := _AROUND.fullmatch(cell):
            units.add("".join(around.groups()).strip(f"{SPACES}-+−()"))
        elif not re.fullmatch(_INFINITY, cell):
            return None
    unit, *others = units - {""} or {""}
    is_word = unit.isalpha() and all(re.search(f"{_SPACE}{unit}$", cell) for cell in cells if unit in cell)
    fits = not unit or _CURRENCY.fullmatch(unit) or _UNIT.fullmatch(unit) or is_word
    return unit if fits and not others else None


@cache
def _pattern(format: Format) -> re.Pattern[str]:
    """In the syntax that Python and DuckDB share."""
    whole = "[0-9]+" if format.type == "DOUBLE" else "0|[1-9][0-9]*"
    if gap := _THOUSANDS.get(format.thousands):
        lakhs = "|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}" if gap == "," else ""
        whole = f"[1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+{lakhs}|{whole}"
    digits, mark = f"({whole})", "," if format.convention == "," else r"\."
    if format.type == "DOUBLE":
        digits = f"({digits}({mark}[0-9]*)?|{mark}[0-9]+)([eE][-+]?[0-9]+)?"
    unit = re.sub(r"([$.^*+?()\[\]{}|\\])", r"\\\1", format.unit)
    if _CURRENCY.fullmatch(format.unit):
        amount = f"({unit}{_SPACE}*)?{digits}({_SPACE}*{unit})?"
        others = rf"|{unit}{_SPACE}*([-−]{digits}|\({digits}\))"
    else:  # a bare 700 beside 5 kg, or 0.2 beside 12%, may well be in another unit
        amount, others = (f"{digits}{_SPACE}*{unit}", "|0") if unit else (digits, "")
    infinite = f"|{_INFINITY}" if format.type == "DOUBLE" else ""
    return re.compile(rf"[-+−]?{amount}|{amount}-|\({amount}\){others}{infinite}")
