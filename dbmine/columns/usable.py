"""The rows of a source that can take part in training: those with a target and a weight."""

from collections.abc import Iterator, Mapping, Sequence

from dbmine.call import Call
from dbmine.columns.features import Feature
from dbmine.columns.roles import aggregate, cleaned, profile
from dbmine.columns.snapshot import Snapshot
from dbmine.columns.targets import MAX_CLASSES, Target, read_target, target_values
from dbmine.columns.texts import Tally, Text
from dbmine.columns.types import NUMBERS, Column, family
from dbmine.engines.fragments import Sql, alias, balanced, cast, name, sql, subquery
from dbmine.engines.tables import Table
from dbmine.errors import Error, plural

_UNWEIGHTED = cast(1, "DOUBLE")
_COLUMNS_PER_SCAN = 500


class Usable:
    """Counts them when it is made, and notes why any others are skipped."""

    def __init__(self, call: Call, source: Table, target: str | None, weight: str | None) -> None:
        self._call, self._source, self._target = call, source, target
        self.engine = call.engine
        self._weight = _UNWEIGHTED
        tests = {}
        if target is not None:
            tests[f"{target} is NULL"] = sql("{y} IS NOT NULL", y=self.clean(target))
        if weight is not None:
            self._weight = self._checked_weight(weight)
            tests[f"{weight} is NULL or 0"] = sql("{w} > 0", w=self._weight)
        self._condition, self.count, self.skipped = self._tally(tests)

    def clean(self, column: str) -> Sql:
        return cleaned(self.engine, column, self._source.schema[column])

    def select(self, cells: Sequence[Sql]) -> Sql:
        """Some expressions over the usable rows, to follow FROM."""
        return subquery(self._select(cells))

    def feature(self, feature: Feature) -> Sql:
        """A feature under its safe name. A float that is never missing needs no test for NaN."""
        complete = feature.column.family == "float" and feature.present == self.count
        value = self._raw(feature.column) if complete else self.clean(feature.name)
        if feature.present and feature.column.family == "float" and feature.low == feature.high:
            # It may be constant only within rounding.
            value = sql("CASE WHEN {x} IS NOT NULL THEN {constant} END", x=value, constant=feature.low)
        return sql("{value} AS {safe}", value=value, safe=feature.value)

    def snapshot(self, columns: Mapping[Column, Sql], target: Target | None) -> Snapshot | None:
        """Of the columns that are not text, each with its safe name."""
        values = {
            column: (safe, self._raw(column) if column.family == "float" else self.clean(column.name))
            for column, safe in columns.items()
            if column.family != "text"
        }
        outcome = {key: x for key, x in self._outcome(target).items() if x != _UNWEIGHTED}
        return Snapshot.of(self._call, self.count, values, outcome, self._select)

    def profile(self, columns: Mapping[Column, Sql]) -> Iterator[Feature]:
        """Each scan selects only its own columns: an engine binds every column of a query, used or not."""
        listed = [*columns.items()]
        for start in range(0, len(listed), _COLUMNS_PER_SCAN):
            some = dict(listed[start : start + _COLUMNS_PER_SCAN])
            cells = [sql("{x} AS {safe}", x=self._raw(column), safe=safe) for column, safe in some.items()]
            yield from profile(self.engine, self.select(cells), some)

    def tally(self, columns: Sequence[str], outcome: Sequence[Sql], by_class: bool = False) -> Tally:
        values = {column: self.clean(column) for column in columns}
        return Tally.of(
            self.engine,
            values,
            lambda cells: self.select([*cells, *outcome]),
            self._weight != _UNWEIGHTED,
            by_class,
        )

    def read_target(self, task: str) -> tuple[Target, list[float], str]:
        """The target, the weight of each class, and the reason for the task."""
        column, engine = self._target, self.engine
        assert column is not None
        type = self._source.schema[column]
        rows = self.select([alias(self.clean(column), "y"), alias(self._weight, "w")])
        found = None
        if family(type) == "text" and task != "classify":
            found = target_values(engine, rows)
            if len(found) <= MAX_CLASSES:
                text = Text.of({str(value): count for value, count, _ in found})
            else:
                text = self.tally([column], [alias(self._weight, "w")]).profiles()[column]
            text.refuse_numbers(column, 'or set task to "classify" if its values are labels')
        target, totals, reason = read_target(engine, rows, column, type, task, found)
        if task == "auto" and family(type) in NUMBERS and len(totals) > 2:
            self._call.note(f'{column} has {reason}. For a regression, set task to "regress".')
        unbounded = not target.classifies and family(type) == "float"
        if unbounded and aggregate(engine, rows, [sql("max(abs(y))")])[0] > 1e150:
            raise Error(f'the target "{column}" holds an infinite or enormous value. Replace it with NULL.')
        return target, totals, reason

    def outcome(self, target: Target | None) -> list[Sql]:
        """The columns `y`, if there is a target, and `w`."""
        return [alias(value, column) for column, value in self._outcome(target).items()]

    def _outcome(self, target: Target | None) -> dict[str, Sql]:
        if target is None:
            return {"w": self._weight}
        y = self.clean(target.name)
        return {"y": target.code(y) if target.classifies else target.amount(y), "w": self._weight}

    def _select(self, cells: Sequence[Sql]) -> Sql:
        return self.engine.step(
            "columns/select", columns=cells, table=self._source.sql, usable=self._condition
        )

    def _raw(self, column: Column) -> Sql:
        return cast(name(column.name), "DOUBLE") if column.type == "FLOAT" else name(column.name)

    def _checked_weight(self, column: str) -> Sql:
        if family(type := self._source.schema[column]) not in NUMBERS:
            raise Error(f'the weight "{column}" is {type}, and must be a number.')
        weight = cleaned(self.engine, column, "DOUBLE")
        ends = [sql("min({w})", w=weight), sql("max({w})", w=weight)]
        for end in aggregate(self.engine, self._source.sql, ends):
            if end is not None and not 0 <= end < 1e150:
                raise Error(f'the weight "{column}" holds {end}. Weights must be finite and not negative.')
        return weight

    def _tally(self, tests: dict[str, Sql]) -> tuple[Sql, int, int]:
        conditions = [sql("TRUE"), *tests.values()]
        passing = [balanced("AND", conditions[: at + 1]) for at in range(len(conditions))]
        figures = [sql("count(CASE WHEN {test} THEN 1 END)", test=test) for test in passing]
        left = aggregate(self.engine, self._source.sql, figures)
        if not left[0]:
            raise Error(f"{self._source.label} has no rows.")
        if not left[-1]:
            raise Error(f"{self._source.label} has no usable rows: in every one, {' or '.join(tests)}.")
        for reason, before, after in zip(tests, left, left[1:], strict=False):
            if before > after:
                self._call.note(f"{plural(before - after, 'row')} skipped ({reason}).")
        return passing[-1] if left[-1] < left[0] else passing[0], left[-1], left[0] - left[-1]
