"""Measure predictions that were made elsewhere, and are already columns of a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dbmine.call import Call
from dbmine.columns.roles import aggregate, cleaned
from dbmine.columns.targets import Target, constant, read_target
from dbmine.columns.types import NUMBERS, Column, Value, convert, family, label, plain
from dbmine.engines.fragments import Sql, balanced, join, literal, sql
from dbmine.engines.tables import Rows, Table
from dbmine.errors import Error, quoted
from dbmine.models.evaluation import Measured, amount
from dbmine.models.outcomes import Outcomes, Scores, note_skipped

_OPPOSITES = {"true": "false", "yes": "no", "Yes": "No", "1": "0"}


@dataclass(frozen=True)
class Given:
    """The options of `score`."""

    actual: str
    predicted: str | None
    probability: str | Mapping[str, str] | None
    positive: Value | None
    threshold: float | None
    task: str

    def __post_init__(self) -> None:
        if self.predicted is None and not self.probability:
            raise Error(
                "there is nothing to measure. Name a column in predicted, in probability, or in both."
            )
        if self.threshold is not None and not self.probability:
            raise Error("threshold is applied to a probability. Name its column in probability.")
        if self.task == "regress" and (self.probability or self.positive is not None):
            raise Error('probability and positive are for classes, and task is "regress".')

    @property
    def columns(self) -> list[str]:
        listed = self.probability.values() if isinstance(self.probability, Mapping) else [self.probability]
        return [column for column in (self.actual, self.predicted, *listed) if column is not None]


def score(
    call: Call, source: Table, given: Given, details: str | None, group_by: Sequence[str] | None
) -> Rows:
    columns = source.find_all(given.columns)
    source = call.engine.pin(source, source.find_all([*columns, *(group_by or ())]))
    measured, reader = Measured.of(call, source, group_by), _Reader(call, source, given)
    reason = f"{' or '.join(columns)} is NULL"
    counts = [sql("count(*)"), sql("count({x})", x=reader.where_known(sql("1")))]
    note_skipped(call, source.label, reason, *aggregate(call.engine, source.sql, counts))
    target = reader.target()
    if not target.classifies:
        actual, predicted = (amount(call.engine, source, c) for c in (given.actual, given.predicted or ""))
        return measured.errors(source.sql, reader.where_known(actual), predicted, reason, details)
    rates = reader.probabilities(target)
    cells = {
        "actual": reader.where_known(reader.value(given.actual)),
        "predicted": reader.prediction(target, rates),
        **{f"p{at}": rate for at, rate in enumerate(rates)},
    }
    table = measured.merged(source.sql, cells)
    scores = Scores(table, source.label, target.column, bool(rates), skipped_if=reason)
    return measured.table(details, getattr(Outcomes(call, target, scores), details or "metrics")())


@dataclass(frozen=True)
class _Reader:
    """The given columns as a target, its probabilities and a prediction."""

    call: Call
    source: Table
    given: Given

    def column(self, wanted: str) -> Column:
        found = self.source.find(wanted)
        return Column(found, self.source.schema[found], True)

    def value(self, wanted: str) -> Sql:
        column = self.column(wanted)
        return cleaned(self.call.engine, column.name, column.type)

    def where_known(self, value: Sql) -> Sql:
        known = [sql("{x} IS NOT NULL", x=self.value(column)) for column in self.given.columns]
        return sql("CASE WHEN {known} THEN {value} END", known=balanced("AND", known), value=value)

    def target(self) -> Target:
        given, actual = self.given, self.column(self.given.actual)
        task = "classify" if given.probability or given.positive is not None else given.task
        if task == "auto" and self._predicts_fractions():
            task = "regress"
        rows = sql(
            "(SELECT y, 1 AS w FROM (SELECT {y} AS y FROM {rows} AS source) AS cells WHERE y IS NOT NULL)",
            y=self.value(actual.name),
            rows=self.source.sql,
        )
        target, totals, _ = read_target(self.call.engine, rows, actual.name, actual.type, task)
        if task == "auto" and actual.family in NUMBERS and len(totals) > 2:
            self.call.note(f'{actual.name} is taken as classes. For a regression, set task to "regress".')
        sizes = dict(zip(target.classes, totals, strict=True))
        classes = sorted([*sizes, *self._absent_classes(target)], key=label)
        target = replace(target, classes=tuple(classes))
        target = target.with_positive([sizes.get(each, 0) for each in classes], given.positive)
        if target.positive is not None and given.positive is None and target.affirmative is None:
            sought = target.labels[target.positive]
            self.call.note(f'"{sought}" is taken as the positive class, as the rarer. Else set positive.')
        return target

    def probabilities(self, target: Target) -> list[Sql]:
        """One for each class, or none."""
        if not (probability := self.given.probability):
            return []
        if isinstance(probability, str):
            if target.positive is None:
                raise Error(
                    f"one probability is for two classes, and {target.name} has {len(target.classes):,}. "
                    "Give probability as a mapping from each class to its column."
                )
            named = {target.positive: self._of_positive(target, self._checked(probability))}
        else:
            named = {target.index(key, "probability"): self._checked(x) for key, x in probability.items()}
        if len(target.classes) == 2 and len(named) == 1:
            ((at, rate),) = named.items()
            named[1 - at] = sql("(1 - {rate})", rate=rate)
        if lacking := [each for at, each in enumerate(target.labels) if at not in named]:
            raise Error(f"probability names no column for these classes of {target.name}: {quoted(lacking)}.")
        return [named[at] for at in range(len(named))]

    def prediction(self, target: Target, rates: Sequence[Sql]) -> Sql:
        """The given one, or else the class that the probabilities and the threshold choose."""
        if self.given.predicted is not None and self.given.threshold is None:
            return self.value(self.given.predicted)
        labels = [*map(literal, target.labels)]
        if target.positive is not None or self.given.threshold is not None:
            cut = 0.5 if self.given.threshold is None else self.given.threshold
            yes = target.with_threshold(cut).positive
            assert yes is not None
            choice = "CASE WHEN {p} >= {cut} THEN {yes} ELSE {no} END"
            return sql(choice, p=rates[yes], cut=cut, yes=labels[yes], no=labels[1 - yes])
        whens = [sql("WHEN {p} THEN {label}", p=p, label=x) for p, x in zip(rates, labels, strict=True)]
        return sql("CASE greatest({rates}, 0) {whens} END", rates=rates, whens=join(" ", whens))

    def _predicts_fractions(self) -> bool:
        """Whole numbers such as ratings may be classes, but not beside a prediction of 3.4."""
        if self.given.predicted is None or self.column(self.given.predicted).family not in (
            "float",
            "decimal",
        ):
            return False
        fractions = sql("count(CASE WHEN {x} <> floor({x}) THEN 1 END)", x=self.value(self.given.predicted))
        if not aggregate(self.call.engine, self.source.sql, [fractions])[0]:
            return False
        if self.column(self.given.actual).family not in NUMBERS:
            raise Error(f'"{self.given.predicted}" holds fractions, not classes. Name it in probability.')
        return True

    def _absent_classes(self, target: Target) -> list[Value]:
        """Classes that no row has, but that the options name or that a lone "no" implies."""
        given = self.given
        named: list[Value] = [*given.probability] if isinstance(given.probability, Mapping) else []
        if len(target.classes) == 1:
            pairs = {**_OPPOSITES, **{no: yes for yes, no in _OPPOSITES.items()}}
            named += [x for x in (given.positive, pairs.get(target.labels[0])) if x is not None]
        absent = [convert(value, family(target.type)) for value in named if target.position(value) is None]
        return [value for value in dict.fromkeys(absent) if value is not None]

    def _checked(self, column: str) -> Sql:
        rate = amount(self.call.engine, self.source, column)
        ends = [sql("min({x})", x=rate), sql("max({x})", x=rate)]
        for end in aggregate(self.call.engine, self.source.sql, ends):
            if not 0 <= end <= 1:
                raise Error(f'the probability "{column}" holds {end:g}, and must be from 0 to 1.')
        return rate

    def _of_positive(self, target: Target, rate: Sql) -> Sql:
        """`predict` gives the probability of the predicted class, which is high for a sure "no" too."""
        if self.given.predicted is None:
            return rate
        predicted, column = self.value(self.given.predicted), self.column(self.given.predicted)
        query = (
            "SELECT {x}, min({p}), max({p}) FROM {rows} AS source WHERE {x} IS NOT NULL AND {p} IS NOT NULL"
        )
        ranges = self.call.engine.fetch(
            sql(query + " GROUP BY 1 LIMIT 100", x=predicted, p=rate, rows=self.source.sql)
        )
        yes = [row for row in ranges if target.position(plain(row[0])) == target.positive]
        no = [row for row in ranges if row not in yes]
        if not no or min(row[1] for row in no) < 0.5 or (yes and max(row[2] for row in no) < yes[0][1]):
            return rate
        self.call.note(
            f'"{self.given.probability}" is high where the negative class is predicted, '
            "so it is read as the probability of the predicted class."
        )
        spelt = [constant(column, plain(row[0])) for row in no]
        return sql("CASE WHEN {x} IN ({no}) THEN 1 - {p} ELSE {p} END", x=predicted, no=spelt, p=rate)
