"""A plan as short expressions that read one another, for engines that limit the length of a statement.

A long sum or CASE gives up its longest operands to cells of their own. No operation changes its order, so
the answers are the same to the last bit.
"""

from dataclasses import dataclass

from sqlglot import exp

from dbmine.models.plans import nodes
from dbmine.models.plans.dialects import Dialect
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan
from dbmine.models.plans.writer import Writer

_VALUES = (exp.Case, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Coalesce, exp.Anonymous)
"""Not conditions, which some engines allow in no column."""
_MAY_FAIL = (exp.Div, exp.Ln, exp.Sqrt, exp.Pow, exp.Format)
"""A cell is computed for every row, so these must stay inside a CASE that may be guarding them."""
_SHORT_OUTPUT = 200


@dataclass(frozen=True)
class Cell:
    name: str
    text: str
    reads: frozenset[str]
    """The names of other cells."""


class Cutter:
    """Cuts to about `room` bytes. A list of categories or of constants is never cut."""

    def __init__(self, dialect: Dialect, plan: Plan, room: int) -> None:
        self._dialect, self._room = dialect, room
        self._cells: list[Cell] = []
        self._wanted: set[str] = set()
        for stage in plan.stages:
            for name, value in stage.items():
                self._cells.append(self._written(name, self._fitted(value, False)))

    def output(self, node: Node) -> Node:
        """A short text for a result or a condition, over the cells."""
        node = self._fitted(node, False)
        if self._size(node) > _SHORT_OUTPUT and _can_stand_alone(node, False):
            node = self._apart(node)
        cell = self._written("", node)
        self._wanted |= cell.reads
        return nodes.verbatim(cell.text)

    def cells(self) -> list[Cell]:
        """Those that the outputs so far need, each after all that it reads."""
        wanted = set(self._wanted)
        for cell in reversed(self._cells):
            wanted |= cell.reads if cell.name in wanted else set()
        return [cell for cell in self._cells if cell.name in wanted]

    def _fitted(self, node: Node, guarded: bool) -> Node:
        # A template may bind names of its own, such as a lambda's, that its operands read.
        if self._size(node) <= self._room or (isinstance(node, exp.Format) and "_dm" in node.this):
            return node
        return (
            self._fitted_case(node, guarded)
            if isinstance(node, exp.Case)
            else self._fitted_call(node, guarded)
        )

    def _fitted_call(self, node: Node, guarded: bool) -> Node:
        """A function or an operator."""
        operands = {id(operand): self._fitted(operand, guarded) for operand in node.iter_expressions()}
        sizes = {key: self._size(operand) for key, operand in operands.items()}
        excess = sum(sizes.values()) - self._room
        for key in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if excess > 0 and _can_stand_alone(operands[key], guarded):
                operands[key], excess = self._apart(operands[key]), excess - sizes[key]
        arguments = {
            key: [operands.get(id(x), x) for x in value]
            if isinstance(value, list)
            else operands.get(id(value), value)
            for key, value in node.args.items()
        }
        return type(node)(**arguments)

    def _fitted_case(self, node: Node, guarded: bool) -> Node:
        """From the last branch up: whenever the room is full, those so far become the ELSE of the rest."""
        subject = node.args.get("this")
        rest = self._branch(node.args.get("default") or exp.Null())
        whens: list[Node] = []
        used = self._size(rest)
        for when in reversed(node.args["ifs"]):
            when = exp.If(this=self._fitted(when.this, True), true=self._branch(when.args["true"]))
            size = self._size(when.this) + self._size(when.args["true"]) + len(" WHEN THEN ")
            if whens and used + size > self._room:
                later = exp.Case(this=subject, ifs=whens[::-1], default=rest)
                if _can_stand_alone(later, True):
                    rest, whens, used = self._apart(later), [], 0
            whens.append(when)
            used += size
        return exp.Case(this=subject, ifs=whens[::-1], default=rest)

    def _branch(self, result: Node) -> Node:
        result = self._fitted(result, True)
        long = self._size(result) > self._room // 2
        return self._apart(result) if long and _can_stand_alone(result, True) else result

    def _apart(self, node: Node) -> Node:
        self._cells.append(cell := self._written(f"_dm_{len(self._cells)}", node))
        return exp.Column(this=nodes.identifier(cell.name))

    def _written(self, name: str, node: Node) -> Cell:
        writer = Writer(self._dialect)
        return Cell(name, writer.write(node), frozenset(writer.read))

    def _size(self, node: Node) -> int:
        return len(Writer(self._dialect).write(node).encode())


def _can_stand_alone(node: Node, guarded: bool) -> bool:
    return isinstance(node.unnest(), _VALUES) and not (guarded and node.find(*_MAY_FAIL))
