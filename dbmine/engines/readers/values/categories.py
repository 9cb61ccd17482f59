"""Text columns: stray spaces and letter case make no new categories, and missing markers are NULL."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dbmine.engines.base import Engine
from dbmine.engines.formats import Format
from dbmine.engines.fragments import Hole, Sql, balanced, join, literal, sql
from dbmine.engines.readers.values import booleans
from dbmine.engines.readers.values.markers import AMONG_TEXT, SPACES, among_text, trimmed

_MOST_CATEGORIES = 50_000
"""A column with more values holds names or keys. It is trimmed, but its values are not compared."""
_MOST_WHENS = 16
_COMMON = 0.1
_TYPED = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans("‘’“”–—", "''\"\"--")
"""Full-width letters, and a word processor's quotes and dashes, as a keyboard has them."""
_CASELESS = {*booleans.WORDS, "m"}


@dataclass(frozen=True)
class Tally:
    counts: dict[str, int]
    complete: bool
    """Otherwise it has only the cells that may need tidying."""


@dataclass(frozen=True)
class Categories:
    format: Format
    trims: bool = False
    changes: dict[str, str | None] = field(default_factory=dict)
    """From a trimmed cell to the spelling that it is given, or to None."""
    missing: Counter[str] = field(default_factory=Counter)
    rivals: tuple[str, str] | None = None
    """Two spellings that differ in case alone, and may well be different categories."""

    def tidied(self, cell: Sql) -> Sql:
        text = trimmed(cell) if self.trims else cell
        keys, values = [*map(literal, self.changes)], [*map(literal, self.changes.values())]
        if len(keys) > _MOST_WHENS:  # a cast to an ENUM is a hash lookup
            at = sql("enum_code(TRY_CAST({text} AS ENUM({keys})))", text=text, keys=keys)
            return sql("if({at} IS NULL, {text}, [{values}][{at} + 1])", at=at, text=text, values=values)
        whens = [sql("WHEN {a} THEN {b}", a=a, b=b) for a, b in zip(keys, values, strict=True)]
        return sql("CASE {text} {whens} ELSE {text} END", text=text, whens=join(" ", whens)) if keys else text


def tallies(
    engine: Engine, rows: Sql, cells: Sequence[Sql], own_markers: Sequence[str], is_large: bool
) -> list[Tally]:
    """Count the values of some text columns. A large file's first rows spare its keys from being counted."""
    listed = list(range(len(cells)))
    if is_large and cells:
        sizes = [sql("approx_count_distinct({cell})", cell=cell) for cell in cells]
        query = "SELECT {sizes} FROM {rows} WHERE rowid < {first}"
        found = engine.one(sql(query, sizes=sizes, rows=rows, first=4 * _MOST_CATEGORIES))
        listed = [at for at in listed if found[at] < 2 * _MOST_CATEGORIES]
    counts = _counts(engine, "tally", {at: cells[at] for at in listed}, rows=rows, most=_MOST_CATEGORIES + 1)
    keys = {at: x for at, x in enumerate(cells) if at not in counts or len(counts[at]) > _MOST_CATEGORIES}
    markers = [*AMONG_TEXT, *own_markers]
    longest = max(len(marker.encode()) for marker in markers)
    counts |= _counts(engine, "untidy", keys, rows=rows, markers=[*map(literal, markers)], longest=longest)
    return [Tally(counts[at], at not in keys) for at in range(len(cells))]


def _counts(engine: Engine, step: str, cells: Mapping[int, Sql], **holes: Hole) -> dict[int, dict[str, int]]:
    counts: dict[int, dict[str, int]] = {at: {} for at in cells}
    queries = [engine.step(f"readers/{step}", position=at, cell=cell, **holes) for at, cell in cells.items()]
    for at, cell, count in engine.fetch(balanced("UNION ALL", queries)) if queries else ():
        counts[at][cell] = count
    return counts


def categories(
    tally: Tally, known: Format | None, own_markers: Sequence[str], case: str | None
) -> Categories:
    """Each value gets the spelling that is `known`, or else the commonest among its variants."""
    counts = Counter[str]()
    for cell, count in tally.counts.items():
        counts[cell.strip(SPACES)] += count
    own = tuple(dict.fromkeys([*(known.missing if known else ()), *own_markers]))
    seen = {*(known.spellings if known else ())}
    usual = among_text({*counts, *seen}) if tally.complete else AMONG_TEXT
    markers = (*(marker for marker in usual if marker not in seen), *own)
    missing = Counter({marker: counts.pop(marker) for marker in ("", *markers) if marker in counts})
    case = case or (known.convention if known else None)
    variants = _variants(counts if tally.complete else {}, case or "ignore")
    rivals = None if case else _rivals(variants, counts)
    if not case:
        case = "keep" if rivals or _are_codes(counts) else "ignore"
        variants = _variants(counts, case) if case == "keep" and tally.complete else variants
    preferred = _by_key(known.spellings if known else (), case)
    chosen = {key: preferred.get(key) or unicodedata.normalize("NFC", v[0]) for key, v in variants.items()}
    changes: dict[str, str | None] = dict.fromkeys(sorted(missing) if tally.complete else ("", *markers))
    changes |= {v: chosen[key] for key in sorted(variants) for v in variants[key] if v != chosen[key]}
    format = Format("text", "VARCHAR", case, missing=own, spellings=tuple(chosen.values()))
    trims = any(cell != cell.strip(SPACES) for cell in tally.counts)
    return Categories(format, trims, changes if tally.complete or trims or missing else {}, missing, rivals)


def key_of(value: str, case: str) -> str:
    """What the variants of one category share."""
    spaced = " ".join(value.split())
    if case == "keep":
        return unicodedata.normalize("NFC", spaced)
    folded = unicodedata.normalize("NFC", spaced.translate(_TYPED)).lower()
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded


def _variants(counts: Mapping[str, int], case: str) -> dict[str, list[str]]:
    """The spellings of each category, the commonest first."""
    variants = defaultdict(list)
    for value in sorted(counts, key=lambda value: (-counts[value], value != " ".join(value.split()), value)):
        if "\0" not in value:
            variants[key_of(value, case)].append(value)
    return variants


def _by_key(spellings: Sequence[str], case: str) -> dict[str, str]:
    """Where the two categories are a yes and a no, every other word for these finds them too."""
    by_key = {key_of(spelling, case): spelling for spelling in spellings}
    by_truth = {booleans.WORDS.get(key): spelling for key, spelling in by_key.items()}
    if len(by_key) == 2 and by_truth.keys() == {True, False}:
        return {word: by_truth[truth] for word, truth in booleans.WORDS.items()}
    return by_key


def _rivals(variants: Mapping[str, list[str]], counts: Mapping[str, int]) -> tuple[str, str] | None:
    """Case may be what parts short codes, such as Aa and AA, or all that parts the column's values."""
    short = all(len(key) <= 2 for key in variants) and not variants.keys() <= _CASELESS
    for first, *others in variants.values() if short or len(variants) == 1 else ():
        for other in others:
            if key_of(other, "keep") != key_of(first, "keep") and counts[other] >= _COMMON * counts[first]:
                return first, other
    return None


def _are_codes(values: Mapping[str, int]) -> bool:
    """Keys such as "aZ3xQ" use both cases for their letters."""
    mixed = sum(" " not in value and bool(re.search("[a-z].*[A-Z]", value[:40])) for value in values)
    return len(values) > 100 and mixed > len(values) / 5
