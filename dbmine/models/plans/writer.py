"""A plan's expressions as text.

The few kinds of node that make up nearly all of a model are written here: that is quicker than sqlglot's
generator, lays a tree out as a tree, and leaves shared nodes untouched. sqlglot writes the rest.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from sqlglot import exp

from dbmine.engines.interrupts import stop_if_interrupted
from dbmine.models.plans import literals
from dbmine.models.plans.dialects import Dialect
from dbmine.models.plans.nodes import Node, grouped

Margin: TypeAlias = str | None
"""The spaces that start the current line, or None to write on one line."""

_WIDTH = 100
_PART_LENGTH, _PART_ARMS, _PART_DEPTH = 6000, 100, 8
_TERM = re.compile(r"""'(?:[^']|'')*+'|"[^"]*+"|\[[^]]*+]|\b\d[\w.]*+(?:(?<=e)[-+]\d+)?""")
_OPERATORS: dict[type, str] = {
    exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.Is: "IS",
    exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.And: "AND", exp.Or: "OR",
}  # fmt: skip


class Writer:
    """`staged` gives the text for a stage's value, where that is not its name."""

    def __init__(self, dialect: Dialect, staged: Callable[[str], str] | None = None) -> None:
        self.dialect = dialect
        self.read: set[str] = set()
        """The values of stages that the text so far reads."""
        self._staged = staged or (lambda name: literals.quote(dialect, name))
        self._depth = 0
        self._set_apart = 0
        """The length of all parts that were set apart so far."""
        self._nesting: dict[int, int] = {}
        """How deep each outermost part nests, by the length set apart before it."""
        self._room = _PART_LENGTH
        """How long a CASE or a call may be here. Its branches or arguments share theirs."""
        self._writers: Mapping[type, Callable[[Any, Margin], str]] = {
            **dict.fromkeys(_OPERATORS, self._operator),
            exp.Var: self._verbatim,
            exp.Null: lambda _, __: "NULL",
            exp.Literal: self._literal,
            exp.Column: self._column,
            exp.Paren: lambda node, margin: f"({self.write(node.args['this'], margin)})",
            exp.Not: lambda node, margin: f"NOT {self.write(node.args['this'], margin)}",
            exp.Add: self._sum,
            exp.Case: self._case_in_parts if dialect.apart else self._bounded_case,
            exp.In: lambda node, margin: (
                f"{self.write(node.this, margin)} IN ({self._list(node.expressions)})"
            ),
            exp.Coalesce: lambda node, margin: (
                f"COALESCE({self._list([node.this, *node.expressions], margin)})"
            ),
            exp.Anonymous: self._call_in_parts if dialect.apart else self._call,
            exp.Format: self._template,
        }

    def write(self, node: Node, margin: Margin = None) -> str:
        return self._writers.get(type(node), self._other)(node, margin)

    def _operator(self, node: Node, margin: Margin) -> str:
        left, right = self._operands(node, margin, margin)
        return f"{left} {_OPERATORS[type(node)]} {right}"

    def _sum(self, node: Node, margin: Margin) -> str:
        inner = margin and margin + "  "
        left, right = self._operands(node, margin, inner)
        fits = margin is None or (len(left) + len(right) < _WIDTH and "\n" not in left)
        return f"{left} + {right}" if fits else f"{left}\n{inner}+ {right}"

    def _operands(self, node: Node, margin: Margin, inner: Margin) -> tuple[str, str]:
        """Those of a long sum or OR are set apart, unless they hold parts: a part reads few columns."""
        before = self._set_apart
        left, between = self.write(node.args["this"], margin), self._set_apart
        right, after = self.write(node.args["expression"], inner), self._set_apart
        if self.dialect.apart and type(node) in (exp.Add, exp.Or) and _length(left + right) > _PART_LENGTH:
            left = left if between > before else self._apart(left, self._set_apart)
            right = right if after > between else self._apart(right, self._set_apart)
        return left, right

    def _apart(self, text: str, before: int) -> str:
        within = [self._nesting.pop(start) for start in list(self._nesting) if start >= before]
        self._nesting[before] = 1 + max(within, default=0)
        if self._nesting[before] > _PART_DEPTH:
            reason = f"its parts nest over {_PART_DEPTH} deep, and would take too long to plan"
            raise literals.refusal(self.dialect, reason, "Train a smaller or shallower one")
        self._set_apart = before + _length(text)
        return (self.dialect.apart or "{0}").format(text)

    def _case_in_parts(self, node: Node, margin: Margin) -> str:
        """One of many branches is cut into runs. The first answer counts, unless NULL can be an answer."""
        subject, whens = node.args.get("this"), node.args["ifs"]
        if len(whens) <= _PART_ARMS:
            return self._part(node, margin, self._room)
        default = node.args.get("default") or exp.Null()
        if not all(_never_null(when.args["true"]) for when in whens):
            rest = exp.Case(this=subject, ifs=whens[_PART_ARMS:], default=default)
            return self._part(exp.Case(this=subject, ifs=whens[:_PART_ARMS], default=rest), margin, 0)
        runs = [whens[at : at + _PART_ARMS] for at in range(0, len(whens), _PART_ARMS)]
        parts = [self._part(exp.Case(this=subject, ifs=run), margin, 0) for run in runs]
        return f"COALESCE({', '.join(parts)}, {self.write(default, margin)})"

    def _call_in_parts(self, node: Node, margin: Margin) -> str:
        return self._part(node, margin, self._room)

    def _part(self, node: Node, margin: Margin, room: int) -> str:
        """A CASE or a call, set apart if it is longer than `room`, not counting the parts within it."""
        write, inner = (self._case, "ifs") if type(node) is exp.Case else (self._call, "expressions")
        before, outer = self._set_apart, self._room
        self._room = 2 * _PART_LENGTH // (len(node.args[inner]) + 1)
        text, self._room = write(node, margin), outer
        return self._apart(text, before) if _length(text) - self._set_apart + before > room else text

    def _call(self, node: Node, margin: Margin) -> str:
        return f"{node.name}({self._list(node.expressions, margin)})"

    def _verbatim(self, node: Node, _: Margin) -> str:
        text: str = node.args["this"]
        if "\0" not in text:
            return text
        pieces = text.split("\0")
        self.read.update(pieces[1::2])
        pieces[1::2] = map(self._staged, pieces[1::2])
        return "".join(pieces)

    def _literal(self, node: Node, _: Margin) -> str:
        text: str = node.args["this"]
        if node.args["is_string"]:
            return literals.string(self.dialect, text)
        return literals.scientific(self.dialect, text) if "e" in text else text

    def _column(self, node: Node, _: Margin) -> str:
        self.read.add(node.name)
        return self._staged(node.name)

    def _bounded_case(self, node: Node, margin: Margin) -> str:
        text, most = self._case(node, margin), self.dialect.max_terms
        if most and not self._depth and len(text) > most and (terms := len(_TERM.findall(text))) > most:
            reason = f"one CASE holds {terms:,} names and constants, and the limit is {most:,}"
            raise literals.refusal(self.dialect, reason, "Train a smaller one")
        return text

    def _case(self, node: Node, margin: Margin) -> str:
        stop_if_interrupted()
        self._depth += 1
        if self._depth > (most := self.dialect.refuses_cases_past or self._depth):
            raise literals.refusal(self.dialect, f"its CASEs nest over {most} deep", "Train a smaller one")
        margin = None if "on_one_line" in node.args else margin
        inner = None if margin is None else margin + "  "
        default, whens = node.args.get("default") or exp.Null(), node.args["ifs"]
        results = [self._result(when.args["true"], inner) for when in whens]
        otherwise = self._result(default, inner)
        while results and results[-1] == otherwise:
            results.pop()
        parts = [
            f"WHEN {self._test(when.args['this'], inner)} THEN{result}"
            for when, result in zip(whens, results, strict=False)
        ]
        subject = node.args.get("this")
        start = "CASE" if subject is None else f"CASE {self.write(subject, inner)}"
        self._depth -= 1
        if not parts:
            return otherwise.lstrip() if grouped(default) is default else f"({otherwise.lstrip()})"
        line = f"{start} {parts[0]} ELSE{otherwise} END" if len(parts) == 1 else "\n"
        if margin is None or (len(line) < _WIDTH and "\n" not in line):
            return " ".join([start, *parts, f"ELSE{otherwise} END"])
        return f"\n{inner}".join([start, *parts, f"ELSE{otherwise}"]) + f"\n{margin}END"

    def _test(self, node: Node, margin: Margin) -> str:
        return self.write(node, margin)

    def _result(self, node: Node, margin: Margin) -> str:
        """What follows THEN or ELSE. A CASE starts a line of its own."""
        if margin is None or type(node) is not exp.Case:
            return " " + self.write(node, margin)
        text = self.write(node, margin + "  ")
        return f"\n{margin}  {text}" if text.startswith("CASE") else " " + text

    def _template(self, node: Node, margin: Margin) -> str:
        template: str = node.args["this"]
        return template.format(*(self.write(operand, margin) for operand in node.expressions))

    def _list(self, nodes: Sequence[Node], margin: Margin = None) -> str:
        return ", ".join([self.write(node, margin) for node in nodes])

    def _other(self, node: Node, margin: Margin) -> str:
        def written(argument: Any) -> Any:
            if isinstance(argument, list):
                return [*map(written, argument)]
            operand = isinstance(argument, exp.Expr) and not isinstance(argument, exp.DataType)
            return exp.Var(this=self.write(argument, margin)) if operand else argument

        return type(node)(**{key: written(argument) for key, argument in node.args.items()}).sql(
            self.dialect.name
        )


class Deferring(Writer):
    """For `verbatim`: NULs enclose the name of each staged value, until another writer comes to it."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect, "\0{}\0".format)
        self._tests: dict[int, tuple[Node, str]] = {}

    def _test(self, node: Node, margin: Margin) -> str:
        """Trees share their tests, and here a text does not depend on where it stands."""
        if self.dialect.apart or margin is not None:
            return self.write(node, margin)
        if id(node) not in self._tests:
            self._tests[id(node)] = node, self.write(node)
        return self._tests[id(node)][1]


def deferred(dialect: Dialect, node: Node) -> str:
    return Deferring(dialect).write(grouped(node))


def _length(text: str) -> int:
    return len(text) - text.count(" ")


def _never_null(node: Node) -> bool:
    """A number, a text, or a choice among them."""
    if type(node) is exp.Case:
        results = [when.args["true"] for when in node.args["ifs"]]
        return all(map(_never_null, [node.args.get("default") or exp.Null(), *results]))
    return type(node) is exp.Literal or (type(node) is exp.Var and node.name.startswith("'"))
