"""The losses of ensembles and their derivatives in SQL, of a row's `y` and its margins."""

import math
from collections.abc import Sequence

from dbmine.backends.gradients import Loss, Objective
from dbmine.engines.fragments import Sql, balanced, join, sql


def with_softmax(loss: Loss, margins: Sequence[Sql], rows: Sql) -> Sql:
    """For many classes, the rows with the logarithm of their softmax's denominator as `log_total`."""
    if loss.objective != Objective.SOFTMAX:
        return rows
    total = balanced("+", [_exp(sql("{m} - top_margin", m=margin)) for margin in margins])
    return sql(
        "(SELECT topped.*, top_margin + ln({total}) AS log_total "
        "FROM (SELECT source.*, greatest({margins}) AS top_margin FROM {rows} AS source) AS topped)",
        total=total,
        margins=margins,
        rows=rows,
    )


def derivatives(loss: Loss, margins: Sequence[Sql], width: float) -> tuple[list[Sql], list[Sql]]:
    """Each output's gradient, and each one's hessian."""
    m, level = margins[0], loss.quantile
    is_class = [sql("CASE WHEN y = {k} THEN 1e0 ELSE 0e0 END", k=k) for k in range(len(margins))]
    match loss.objective:
        case Objective.SQUARED:
            return [sql("{m} - y", m=m)], [sql("1e0")]
        case Objective.QUANTILE:
            gradient = sql("CASE WHEN {m} > y THEN 1 - {q} WHEN {m} < y THEN -{q} ELSE 0 END", m=m, q=level)
            spread = math.sqrt(level * (1 - level))
            return [gradient], [
                sql("{spread} / greatest(abs({m} - y), {width})", spread=spread, m=m, width=width)
            ]
        case Objective.POISSON:
            return [sql("{mean} - y", mean=_exp(m))], [_exp(m)]
        case Objective.TWEEDIE:
            root = _exp(sql("{m} / 2", m=m))
            return [sql("{root} - y / {root}", root=root)], [sql("({root} + y / {root}) / 2", root=root)]
        case Objective.ONE_HOT:
            return [sql("-{x}", x=x) for x in is_class], [sql("1e0")] * len(margins)
        case Objective.LOGISTIC:
            rates, is_class = [sql("(1 / (1 + {odds}))", odds=_exp(sql("-{m}", m=m)))], [sql("y")]
        case _:
            rates = [_exp(sql("{m} - log_total", m=margin)) for margin in margins]
    gradients = [sql("{p} - {x}", p=p, x=x) for p, x in zip(rates, is_class, strict=True)]
    return gradients, [sql("{p} * (1 - {p})", p=p) for p in rates]


def row_loss(loss: Loss, margins: Sequence[Sql]) -> Sql:
    """`Loss.of`."""
    m = margins[0]
    match loss.objective:
        case Objective.QUANTILE:
            return sql("greatest({q} * (y - {m}), ({q} - 1) * (y - {m}))", q=loss.quantile, m=m)
        case Objective.LOGISTIC:
            return sql("(greatest({m}, 0) - y * {m} + ln(1 + {odds}))", m=m, odds=_exp(sql("-abs({m})", m=m)))
        case Objective.SOFTMAX:
            whens = [sql("WHEN y = {k} THEN {m}", k=k, m=margin) for k, margin in enumerate(margins)]
            return sql("(log_total - CASE {whens} END)", whens=join(" ", whens))
        case Objective.POISSON:
            return sql("({mean} - y + y * (ln(greatest(y, 1e-30)) - {m}))", mean=_exp(m), m=m)
        case Objective.TWEEDIE:
            return sql("2 * power({root} - sqrt(y), 2) / {root}", root=_exp(sql("{m} / 2", m=m)))
        case _:
            return sql("power({m} - y, 2)", m=m)


def _exp(power: Sql) -> Sql:
    return sql("exp(least(greatest({x}, -30), 30))", x=power)
