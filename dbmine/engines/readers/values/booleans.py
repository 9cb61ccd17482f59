"""True and false. Other pairs, such as yes and no, stay words unless booleans are wanted."""

from collections.abc import Collection

from dbmine.engines.formats import Format
from dbmine.engines.fragments import Sql, cast, literal, sql
from dbmine.engines.readers.values.markers import trimmed

WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
}


def candidates(cells: Collection[str], wanted: bool, type: str = "BOOLEAN") -> list[Format]:
    words = WORDS if wanted else ("true", "false")
    fits = all(cell.lower() in words for cell in cells)
    return [Format("boolean", type, "any" if wanted else "")] if fits else []


def is_plain(format: Format, cell: Sql, cast: Sql) -> Sql | None:
    """Whether the cell's cast, which is quick, is also right: of the words that it takes, two are long."""
    return sql("strlen({cell}) > 3", cell=cell) if format.type == "BOOLEAN" else None


def parsed(format: Format, cell: Sql) -> Sql:
    """The truth, or NULL where the cell does not fit."""
    words = WORDS if format.convention else {"true": True, "false": False}
    truth = sql(
        "CASE WHEN {word} IN ({true}) THEN TRUE WHEN {word} IN ({false}) THEN FALSE END",
        word=sql("lower({text})", text=trimmed(cell)),
        true=[literal(word) for word, truth in words.items() if truth],
        false=[literal(word) for word, truth in words.items() if not truth],
    )
    return cast(truth, format.type)
