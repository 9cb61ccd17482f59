"""Expressions that read the same in every dialect, made with sqlglot's constructors.

The constructors are fast and never parse text, but add no parentheses, so these functions do.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from sqlglot import exp

from dbmine.engines.fragments import double_text
from dbmine.engines.interrupts import stop_if_interrupted
from dbmine.errors import Error

Node: TypeAlias = exp.Expr

CHAIN = 8
"""More terms than this are added, or joined, by halves."""


def double(value: float) -> Node:
    if not math.isfinite(value):
        raise Error(f"the model holds the number {value}, which SQL cannot spell.")
    return exp.Literal(this=double_text(float(value)), is_string=False)


def integer(value: int) -> Node:
    return exp.Literal(this=str(int(value)), is_string=False)


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def verbatim(text: str) -> Node:
    """Text that `literals` or a dialect's template made, and that needs no parentheses."""
    return exp.Var(this=text)


def constant(text: str) -> Node:
    """A constant as `literals` wrote it."""
    return exp.Literal(this=text, is_string=False) if text.lstrip("-").isdecimal() else verbatim(text)


def spelled(template: str, *operands: Node) -> Node:
    """A dialect's template, to be filled when its operands are written."""
    return exp.Format(this=template, expressions=list(operands))


def grouped(node: Node) -> Node:
    negative = isinstance(node, exp.Literal | exp.Var) and node.name.startswith("-")
    operator = isinstance(node, exp.Binary | exp.Not | exp.In | exp.Neg) and not isinstance(node, exp.Pow)
    return exp.Paren(this=node) if negative or operator else node


def minus(left: Node, right: Node) -> Node:
    return exp.Sub(this=grouped(left), expression=grouped(right))


def times(left: Node, right: Node) -> Node:
    return exp.Mul(this=grouped(left), expression=grouped(right))


def divided(left: Node, right: Node) -> Node:
    """Division of doubles. The divisor must not be 0."""
    return exp.Div(this=grouped(left), expression=grouped(right), typed=True)


def compare(operator: Callable[..., Node], left: Node, right: Node) -> Node:
    """For example `compare(exp.LT, a, b)`."""
    return operator(this=grouped(left), expression=grouped(right))


def coalesce(value: Node, fallback: Node) -> Node:
    return exp.Coalesce(this=value, expressions=[fallback])


def case(branches: Sequence[tuple[Node, Node]], otherwise: Node) -> Node:
    stop_if_interrupted()  # a forest's plan takes seconds
    ifs = [exp.If(this=condition, true=value) for condition, value in branches]
    return exp.Case(ifs=ifs, default=otherwise) if ifs else otherwise


def on_one_line(node: Node) -> Node:
    """A CASE that is one of hundreds, where indentation would double the length of the text."""
    if isinstance(node, exp.Case):
        node.args["on_one_line"] = True
    return node


def total(terms: Sequence[Node]) -> Node:
    return _balanced(exp.Add, terms) if terms else double(0)


def all_of(conditions: Sequence[Node]) -> Node:
    return _balanced(exp.And, conditions) if conditions else compare(exp.EQ, integer(1), integer(1))


def any_of(conditions: Sequence[Node]) -> Node:
    return _balanced(exp.Or, conditions) if conditions else compare(exp.EQ, integer(1), integer(0))


def _balanced(operator: type[exp.Binary], terms: Sequence[Node]) -> Node:
    """A short chain, or a balanced tree of them: engines refuse a chain of a thousand terms."""
    if len(terms) == 1:
        return terms[0]
    if len(terms) > CHAIN:
        halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
        left, right = (exp.Paren(this=_balanced(operator, half)) for half in halves)
        return operator(this=left, expression=right)
    chain, *rest = (
        exp.Paren(this=t) if isinstance(t, exp.Connector | exp.Add | exp.Sub) else t for t in terms
    )
    for term in rest:
        chain = operator(this=chain, expression=term)
    return chain
