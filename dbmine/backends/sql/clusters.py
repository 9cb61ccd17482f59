"""Cluster sums by GROUP BY: one statement for the means, and one for the modes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.backends.clusters import TIE, Centroids, ClusterPass, ClusterRows, ClusterSums, Floats
from dbmine.columns.counting.codes import bisection
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, join, literal, name, sql, subquery


@dataclass(frozen=True)
class SqlClusterPass(ClusterPass):
    engine: Engine
    rows: ClusterRows

    def sums(self, centroids: Centroids) -> ClusterSums:
        rows, (k,), assigned = self.rows, centroids.shape, self._assigned(centroids)
        sums = [sql("sum(w * {x})" if rows.weighted else "sum({x})", x=x) for x in rows.values]
        present = [sql("sum(CASE WHEN {x} IS NOT NULL THEN w END)", x=rows.values[at]) for at in rows.gaps]
        named = [sql(", {sum}", sum=alias(x, f"sum{at}")) for at, x in enumerate([*sums, *present])]
        found = np.zeros((k, 4 + len(named)))
        query = self.engine.step("clusters/update_means", sums=join("", named), assigned=assigned)
        for cluster, *row in self.engine.fetch(query):
            found[cluster] = [float(total or 0) for total in row]
        (size, weight, cost, tied), totals = found.T[:4], found[:, 4:]
        known = weight[:, None].repeat(len(sums), axis=1)
        known[:, rows.gaps] = totals[:, len(sums) :]
        return ClusterSums(size, weight, cost, tied, totals[:, : len(sums)], known, self._counts(assigned, k))

    def _counts(self, assigned: Sql, k: int) -> Floats:
        matching = self.rows.matching
        counts = np.zeros((k, len(matching.by_level)))
        if counts.size:
            starts = zip(self.rows.codes, matching.starts.tolist(), strict=True)
            levels = [sql("CAST({code} AS INTEGER) + {start}", code=c, start=start) for c, start in starts]
            found = self.engine.arrays(
                self.engine.step("clusters/update_modes", levels=levels, assigned=assigned)
            )
            counts[found["segment"], found["level"]] = found["weight"]
        return counts

    def _assigned(self, centroids: Centroids) -> Sql:
        """The rows with their numbers scaled, and their `segment` and `distance`, to follow FROM."""
        rows, (k,) = self.rows, centroids.shape
        scaled = [
            sql("({x} - {origin}) * {factor} AS {x}", x=x, origin=origin, factor=factor)
            for x, origin, factor in zip(rows.values, rows.origins, rows.factors, strict=True)
        ]
        listed = [name(f"v{at}") for at in self._listed]
        shared = [sql("[{numbers}] AS point", numbers=listed)] if listed else []
        shared += [alias(self._half(at), f"h{at}") for at, h in enumerate(rows.matching.halves) if np.ptp(h)]
        names = [name(f"d{at}") for at in range(k)]
        whens = [sql("WHEN {d} <= reach THEN {at}", d=d, at=at) for at, d in enumerate(names)]
        query = self.engine.step(
            "clusters/assign",
            table=rows.table,
            scaled=[*scaled, *rows.codes],
            columns=rows.columns,
            shared=[*rows.columns, *shared],
            distances=[alias(self._distance(centroids[at]), f"d{at}") for at in range(k)],
            names=names,
            tie=TIE,
            first=join(" ", whens),
            last=join(" ", reversed(whens)),
            fence=self.engine.step("clusters/fence"),
        )
        return subquery(query)

    @cached_property
    def _listed(self) -> list[int]:
        """The numbers for DuckDB's `list_distance`, which is up to 5 times as fast but takes no NULL."""
        complete = sorted(set(range(len(self.rows.origins))) - set(self.rows.gaps))
        return complete if self.engine.dialect == "duckdb" else []

    def _distance(self, centroid: Centroids) -> Sql:
        rows, means, terms = self.rows, centroid.means.tolist(), []
        if listed := self._listed:
            centre = cast(literal(str([means[at] for at in listed])), "DOUBLE[]")
            terms.append(sql("list_distance(point, {c}) * list_distance(point, {c})", c=centre))
        for at in rows.gaps if listed else range(len(means)):
            # The factors are spelt differently, because DuckDB plans repeated ones in quadratic time.
            square = sql("({x} - {m}) * ({x} + {less})", x=name(f"v{at}"), m=means[at], less=-means[at])
            terms.append(sql("coalesce({square}, 0e0)", square=square) if at in rows.gaps else square)
        for at, (halves, mode) in enumerate(zip(rows.matching.halves, centroid.modes.tolist(), strict=True)):
            half = halves[mode]
            cost = sql("{own} + {half}", own=name(f"h{at}"), half=half) if np.ptp(halves) else 2 * half
            terms.append(sql("CASE WHEN {c} = {m} THEN 0e0 ELSE {x} END", c=name(f"c{at}"), m=mode, x=cost))
        return balanced("+", terms)

    def _half(self, at: int) -> Sql:
        """A row's own part in the cost of a mismatch."""
        halves = self.rows.matching.halves[at]
        changes = np.flatnonzero(np.diff(halves))
        return bisection(name(f"c{at}"), changes.tolist(), [*map(literal, halves[[*changes, -1]].tolist())])
