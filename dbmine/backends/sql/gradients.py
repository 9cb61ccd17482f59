"""An ensemble's rows in the engine: trees are CASEs, and gradient histograms are GROUP BYs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dbmine.backends.gradients import (
    N_CODES,
    UNIFORM,
    Binned,
    CodedTree,
    Draw,
    Examples,
    Flags,
    GradientRows,
    GradientSample,
    IntArray,
    Totals,
    Wave,
    circular_runs,
)
from dbmine.backends.sql.losses import derivatives, row_loss, with_softmax
from dbmine.columns.counting.codes import bisection, code_name
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Hole, Sql, alias, balanced, cast, join, name, sql, subquery

_NOWHERE = sql("-1")


class Branch(NamedTuple):
    """A node's split."""

    left: int
    """Its left child. The right one is numbered next."""
    tests: tuple[Sql, Sql]
    """Whether a row goes left, and whether it goes right."""

    @classmethod
    def of(cls, feature: int, goes_right: Flags, left: int) -> "Branch":
        code = code_name(feature)
        return cls(left, (_among(code, ~goes_right), _among(code, goes_right)))


class EngineRows(GradientRows):
    """A table of the codes `c<feature>`, `y`, `w`, `bag` and the margins `m<output>`."""

    def __init__(self, engine: Engine, examples: Examples) -> None:
        self.engine, self.loss = engine, examples.loss
        self.codes = [code_name(at) for at in range(len(examples.features))]
        self.margins = [name(f"m{k}") for k in range(self.loss.n_outputs)]
        self.table = engine.materialise(_encoded(engine, examples))
        (self.n_rows,) = engine.one(sql("SELECT count(*) FROM {rows} AS encoded", rows=self.table))

    def add(self, tree: CodedTree) -> None:
        splits = zip(tree.parent.tolist(), tree.feature.tolist(), tree.goes_right, strict=True)
        branches = {
            node: Branch.of(feature, right, 2 * k + 1) for k, (node, feature, right) in enumerate(splits)
        }
        leaves = [node for node in range(len(tree.values)) if node not in branches]
        added = [
            sql("{m} + CASE leaf {whens} END AS {m}", m=margin, whens=_whens(leaves, values[leaves].tolist()))
            for margin, values in zip(self.margins, tree.values.T, strict=True)
        ]
        query = sql(
            "SELECT {codes}, y, w, bag, {added} "
            "FROM (SELECT {leaf} AS leaf, scored.* FROM {rows} AS scored) AS routed",
            codes=self.codes,
            added=added,
            leaf=_routed(branches, {leaf: leaf for leaf in leaves}),
            rows=self.table,
        )
        self.table, old = self.engine.materialise(query), self.table
        self.engine.drop(old)

    def mean_loss(self, scale: float = 1.0) -> float:
        margins = [sql("({m} * {scale})", m=margin, scale=scale) for margin in self.margins]
        rows, loss = with_softmax(self.loss, margins, self.table), row_loss(self.loss, margins)
        (mean,) = self.engine.one(
            sql("SELECT sum(w * {loss}) / sum(w) FROM {rows} AS scored", loss=loss, rows=rows)
        )
        return float(mean or 0)

    def sample(self, n_nodes: int) -> GradientSample:
        return _EngineSample(self)


class _EngineSample(GradientSample):
    """A table of the codes, and each output's `g<output>` and `h<output>`."""

    def __init__(self, rows: EngineRows) -> None:
        self._rows, self._engine = rows, rows.engine
        self._table: Sql | None = None
        outputs = range(rows.loss.n_outputs)
        self._g, self._h = ([name(f"{which}{k}") for k in outputs] for which in "gh")

    def draw(self, draw: Draw) -> Totals:
        rows, self._draw = self._rows, draw
        self._branches: dict[int, Branch] = {}
        gradients, hessians = derivatives(rows.loss, rows.margins, draw.width)
        named = zip([*gradients, *hessians], [*self._g, *self._h], strict=True)
        rounded = [
            *(sql("{x} AS {g}", x=_whole(g, draw.gradient_scale, 0.5), g=g) for g in self._g),
            *(sql("{x} AS {h}", x=_whole(h, draw.hessian_scale, 1.0), h=h) for h in self._h),
        ]
        query = self._engine.step(
            "ensembles/draw",
            rows=with_softmax(rows.loss, rows.margins, rows.table),
            codes=rows.codes,
            derivatives=[sql("{x} AS {column}", x=x, column=column) for x, column in named],
            salt=draw.salt,
            weight=self._weight(draw),
            rounded=rounded,
        )
        if self._table:
            self._engine.drop(self._table)
        self._table = self._engine.materialise(query)
        sizes = balanced("+", [sql("abs({g})", g=g) for g in self._g]), balanced("+", self._h)
        sums = [_sum(size) for size in sizes]
        found = self._engine.one(
            sql("SELECT count(*), {sums} FROM {rows} AS sampled", sums=sums, rows=self._table)
        )
        return Totals(rows.n_rows, *(total or 0 for total in found))

    def histograms(self, wave: Wave, out: IntArray) -> None:
        assert self._table
        for (node, feature, left), right in zip(wave.splits.tolist(), wave.goes_right, strict=True):
            self._branches[node] = Branch.of(feature, right, left)
        features = np.unique(wave.columns)
        channels = [alias(channel, f"s{at}") for at, channel in enumerate(self._channels())]
        query = self._engine.step(
            "ensembles/histograms",
            sample=self._table,
            node=self._node(wave.nodes),
            cells=[
                sql("{c} + {first}", c=cast(code_name(f), "INTEGER"), first=f * N_CODES)
                for f in features.tolist()
            ],
            channels=channels,
            sums=[alias(_sum(name(f"s{at}")), f"s{at}") for at in range(len(channels))],
        )
        node, cell, *sums = (np.asarray(column, np.int64) for column in self._engine.arrays(query).values())
        position = np.full((len(wave.nodes), features[-1] + 1), -1)
        np.put_along_axis(position, wave.columns, np.arange(wave.columns.shape[1]), axis=1)
        column = position[node, cell // N_CODES]
        wanted = column >= 0
        out[:] = 0
        out[node[wanted], column[wanted], cell[wanted] % N_CODES] = _packed(sums)[wanted]

    def sums(self, nodes: IntArray) -> IntArray:
        assert self._table
        each = [x for pair in zip(self._g, self._h, strict=True) for x in pair]
        query = sql(
            "SELECT node, {sums} "
            "FROM (SELECT {node} AS node, sampled.* FROM {rows} AS sampled) AS placed GROUP BY node",
            sums=[alias(_sum(x), f"s{at}") for at, x in enumerate(each)],
            node=self._node(nodes),
            rows=self._table,
        )
        node, *sums = (np.asarray(column, np.int64) for column in self._engine.arrays(query).values())
        out = np.zeros((len(nodes), len(self._g)), np.int64)
        out[node] = _packed(sums)
        return out

    def _node(self, nodes: IntArray) -> Sql:
        return _routed(self._branches, {node: at for at, node in enumerate(nodes.tolist())})

    def _weight(self, draw: Draw) -> Sql:
        if len(draw.bootstrap):
            copies = [
                sql("CASE WHEN uniform >= {limit} THEN 1 ELSE 0 END", limit=limit)
                for limit in draw.bootstrap.tolist()
            ]
            return sql("w * ({copies})", copies=balanced("+", copies))
        size = balanced("+", [sql("{g} * {g}", g=g) for g in self._g])
        chance = sql(
            "least(sqrt({rate} * w * w * ({size}) + {floor}), 1e0)",
            rate=draw.rate**2,
            size=size,
            floor=draw.floor**2,
        )
        return sql(
            "CASE WHEN uniform < {p} * {limit} THEN w / {p} ELSE 0 END", p=chance, limit=float(UNIFORM)
        )

    def _channels(self) -> list[Hole]:
        """Each channel's gradient and then its hessian."""
        draw, channels = self._draw, list[Hole]()
        for channel in range(draw.n_channels - draw.counted):
            outputs = np.flatnonzero(draw.channel == channel).tolist()
            channels.append(
                balanced("+", [sql("{sign} * {g}", sign=int(draw.sign[k]), g=self._g[k]) for k in outputs])
            )
            channels.append(balanced("+", [self._h[k] for k in outputs]))
        return [*channels, *[0, 1] * draw.counted]


def _encoded(engine: Engine, examples: Examples) -> Sql:
    values, codes, joins = [], [], []
    for at, feature in enumerate(examples.features):
        value = name(f"v{at}")
        values.append(alias(feature.value, f"v{at}"))
        if isinstance(feature, Binned):
            bins = bisection(value, feature.cuts.tolist(), range(1, len(feature.cuts) + 2))
            code = sql("CASE WHEN {x} IS NULL THEN 0 ELSE {bins} END", x=value, bins=bins)
        elif np.array_equal(feature.codes[0], np.arange(feature.codes.size)):
            code = value
        else:
            table = engine.upload(
                {"place": np.arange(feature.codes.size), "code": feature.codes.ravel().astype(np.int32)}
            )
            stride = feature.codes.shape[1] * (len(feature.codes) > 1)
            entry, code = name(f"entry{at}"), name(f"entry{at}", "code")
            joining = "JOIN {table} AS {entry} ON {entry}.place = part * {stride} + {x}"
            joins.append(sql(joining, table=table, entry=entry, stride=stride, x=value))
        codes.append(alias(cast(code, "SMALLINT"), f"c{at}"))
    others = {"y": examples.target, "w": examples.weight}
    others |= {
        f"m{k}": sql("{base} + {x}", base=base, x=examples.offset or 0)
        for k, base in enumerate(examples.base.tolist())
    }
    values += [alias(cast(value, "DOUBLE"), column) for column, value in others.items()]
    rows = subquery(
        sql("SELECT {values}, bag, part FROM {rows} AS source", values=values, rows=examples.rows)
    )
    columns = [*codes, *map(name, [*others, "bag"])]
    return sql(
        "SELECT {columns} FROM {rows} AS source {joins}", columns=columns, rows=rows, joins=join(" ", joins)
    )


def _routed(branches: Mapping[int, Branch], results: Mapping[int, int]) -> Sql:
    """The result of the wanted node that a row is in, or else -1.

    The larger side of a split continues its parent's CASE, so they nest no deeper than in a balanced tree.
    """
    cases: dict[int, list[Sql]] = {node: [sql("{result}", result=result)] for node, result in results.items()}
    sizes = dict.fromkeys(results, 1)

    def written(parts: Sequence[Sql]) -> Sql:
        whens = join(" ", parts[:0:-1])
        return sql("CASE {whens} ELSE {last} END", whens=whens, last=parts[0]) if parts[1:] else parts[0]

    for node, (left, tests) in sorted(branches.items(), reverse=True):
        if node in results or not (size := sizes.get(left, 0) + sizes.get(left + 1, 0)):
            continue
        small, large = sorted((left, left + 1), key=lambda child: sizes.get(child, 0))
        test = tests[small - left]
        inner = written(cases.get(small, [_NOWHERE]))
        cases[node], sizes[node] = (
            [*cases[large], sql("WHEN {test} THEN {inner}", test=test, inner=inner)],
            size,
        )
    return written(cases[0])


def _among(code: Sql, flags: Flags) -> Sql:
    tests = [
        sql(
            "{x} BETWEEN {low} AND {high}" if low <= high else "{x} >= {low} OR {x} <= {high}",
            x=code,
            low=low,
            high=high,
        )
        for low, high in circular_runs(flags)
    ]
    return balanced("OR", tests)


def _whens(keys: Sequence[int], results: Sequence[float]) -> Sql:
    return join(" ", [sql("WHEN {key} THEN {x}", key=key, x=x) for key, x in zip(keys, results, strict=True)])


def _whole(value: Sql, scale: float, lift: float) -> Sql:
    return cast(sql("floor({x} * weight * {scale} + {lift})", x=value, scale=scale, lift=lift), "BIGINT")


def _sum(value: Sql) -> Sql:
    return cast(sql("sum({x})", x=value), "BIGINT")


def _packed(sums: Sequence[IntArray]) -> IntArray:
    """From each channel's sums of gradients and then of hessians. Shape (n_cells, n_channels)."""
    packed: IntArray = (np.array(sums[::2]) << 32) + np.array(sums[1::2])
    return packed.T
