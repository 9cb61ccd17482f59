"""The step of a plan that finds a row's nearest points, which the query carries with it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sqlglot import exp

from dbmine.models.plans import literals, nodes
from dbmine.models.plans.builder import ExpressionBuilder, Pairing
from dbmine.models.plans.dialects import DUCKDB, Search
from dbmine.models.plans.nodes import Node, spelled, verbatim
from dbmine.models.plans.plan import Plan

MACRO_CELLS = 2_500_000
"""DuckDB needs hundreds of bytes a cell to store a macro, so those of a larger model only say what to use."""
_REFUSAL = (
    "CAST(error('this model holds too many rows for a plain macro. Score it with dm_predict or predict.') "
    "AS DOUBLE[][][])"
)
_BLOCK = 256
_TABLE, _ROW = "_dm_points", "_dm_row"


@dataclass(frozen=True)
class Neighbour:
    distance: Node
    answers: list[Node]


def nearest(
    plan: Plan,
    spell: ExpressionBuilder,
    points: ArrayLike,
    answers: ArrayLike,
    distance: Callable[[list[Node]], Node],
    k: int,
) -> list[Neighbour]:
    """Nearest first, and the earlier point in a tie. `distance` is given a point's cells."""
    search, points = spell.syntax.search, np.asarray(points, float)
    too_large = spell.macro and not fits_macro(points)
    kept = 1 if too_large else len(points)
    first = len(spell.tables.get(literals.quote(spell.syntax, _TABLE), ((), ()))[1])
    rows = np.column_stack([first + np.arange(kept), np.asarray(answers, float)[:kept], points[:kept]])
    listed = _REFUSAL if too_large else _points(spell, search, rows)
    cells = [verbatim(search.cell.format(at)) for at in range(1, len(rows[0]) + 1)]
    carried = len(cells) - points.shape[1]
    entry = [distance(cells[carried:]), *cells[:carried]]
    if spell.outer_cases and listed in spell.tables:  # the models of other groups list their points there too
        ends = (exp.GTE, first), (exp.LT, first + kept)
        own = nodes.all_of([nodes.compare(test, cells[0], nodes.integer(end)) for test, end in ends])
        entry[0] = nodes.case([(own, entry[0])], nodes.double(1e308))
    if search.row_number:
        pick = _pair(plan, spell, listed, entry)
    else:
        pick = _picker(plan, search, {**_holes(search, entry), "points": verbatim(listed)}, k)
    wanted = [1, *range(3, len(entry) + 1)]
    found = plan.stage("near", [pick(rank, cell) for rank in range(1, k + 1) for cell in wanted])
    return [
        Neighbour(found[at], found[at + 1 : at + len(wanted)]) for at in range(0, len(found), len(wanted))
    ]


def fits_macro(points: NDArray[np.floating[Any]]) -> bool:
    return points.size <= MACRO_CELLS


def _points(spell: ExpressionBuilder, search: Search, rows: NDArray[np.float64]) -> str:
    if spell.syntax is DUCKDB:
        return literals.packed([rows[at : at + _BLOCK] for at in range(0, len(rows), _BLOCK)], "DOUBLE[][]")
    if search.packed:
        return search.packed.format(json.dumps(rows.tolist(), separators=(",", ":")))
    texts = [[literals.double(spell.syntax, cell) for cell in row] for row in rows.tolist()]
    if search.array:
        return search.array.format(",\n".join(search.array.format(", ".join(row)) for row in texts))
    table = literals.quote(spell.syntax, _TABLE)
    names, earlier = spell.tables.get(table, ((), ()))
    width, zero = max(len(names), len(rows[0])), literals.double(spell.syntax, 0.0)
    done, rest = (earlier, texts) if len(names) == width else ((), [*earlier, *texts])
    names = [search.cell.format(at).rpartition(".")[2] for at in range(1, width + 1)]
    spell.tables[table] = names, [*done, *([*row, *[zero] * (width - len(row))] for row in rest)]
    return table


def _pair(plan: Plan, spell: ExpressionBuilder, table: str, entry: list[Node]) -> Callable[[int, int], Node]:
    """As `_picker`, for a row beside its nearest point. The next nearest follow it in a window."""
    entry = [*plan.stage("distance", entry[:1]), *entry[1:]]
    window = spelled(f"OVER (PARTITION BY {_ROW} ORDER BY {{0}}, {{1}})", *entry[:2])
    (place,) = plan.stage("place", [spelled("ROW_NUMBER() {0}", window)])
    first = nodes.compare(exp.EQ, place, nodes.integer(1))
    spell.pairing = Pairing(table, spell.tables[table][0], _ROW, first)

    def pick(rank: int, cell: int) -> Node:
        holes = {"picked": entry[cell - 1], "skipped": nodes.integer(rank - 1), "window": window}
        return _filled(spell.syntax.search.pick, holes) if rank > 1 else entry[cell - 1]

    return pick


def _holes(search: Search, entry: list[Node]) -> dict[str, Node]:
    """What a dialect's templates may ask for. The first cells of `entry` decide its order."""
    cells = {f"e{at}": cell for at, cell in enumerate(entry, 1)}
    listed = ", ".join(
        f"{{{at}}}" if search.array else f"{{{at}}} AS {name}" for at, name in enumerate(cells)
    )
    whole = spelled((search.array or "{0}").format(listed), *entry)
    return {**cells, "entry": whole, "names": verbatim(", ".join(cells))}


def _picker(plan: Plan, search: Search, holes: dict[str, Node], k: int) -> Callable[[int, int], Node]:
    """A function from a rank and a cell of the entry, both counted from 1, to that number."""
    if search.find:
        (holes["found"],) = plan.stage("nearest", [_filled(search.find, {**holes, "k": nodes.integer(k)})])

    def pick(rank: int, cell: int) -> Node:
        picked = {"picked": holes[f"e{cell}"]} if search.array is None else {}
        return _filled(search.pick, {**holes, **picked, "skipped": nodes.integer(rank - 1)}, rank, cell)

    return pick


def _filled(template: str, holes: dict[str, Node], *numbers: int) -> Node:
    used = {name: node for name, node in holes.items() if f"{{{name}}}" in template}
    return spelled(
        template.format(*numbers, **{name: f"{{{at}}}" for at, name in enumerate(used)}), *used.values()
    )
