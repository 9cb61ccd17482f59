"""Train a network on bounded blocks of shuffled rows, and stop when held-out rows no longer improve.

The engine shuffles the table once, by each row's draw, so the order of the source does not matter.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from dbmine.algorithms.learners.blocks import Block, batches, row_cells
from dbmine.algorithms.learners.encoding import Encoding, Floats, Matrix, Number, stored
from dbmine.algorithms.learners.networks.backprop import Adam, Perceptron
from dbmine.algorithms.learners.networks.model import Activation, Check, Network
from dbmine.algorithms.learners.reading import score_count
from dbmine.algorithms.learners.scaling import encoded, exact_encoding, total_weight
from dbmine.call import Call
from dbmine.columns.counting.codes import code_name
from dbmine.columns.dataset import Dataset
from dbmine.columns.folds import among, hold_out
from dbmine.columns.repeats import repeated
from dbmine.columns.roles import aggregate
from dbmine.columns.sampling import drawn
from dbmine.columns.targets import Target
from dbmine.engines.fragments import Sql, alias, cast, name, sql
from dbmine.engines.resources import one_blas_thread
from dbmine.errors import Error
from dbmine.models.fitted import About

MAX_WEIGHTS = 250_000
MAX_LAYERS = 16
_LEVELS = 500
_EPOCHS, _LEAST_STEPS = 200, 3000
_BLOCK_ROWS, _BLOCK_CELLS = 131_072, 4_000_000
_FEWEST_TO_VALIDATE, _MOST_HELD_OUT = 100, 30_000
_PATIENT_CHECKS, _PATIENT_STEPS = 3, 150
_GAIN = 2e-3
"""The part of the loss that a check must shed to count as progress."""
_SLOWDOWNS = 2


@dataclass(frozen=True)
class Settings:
    hidden: list[int]
    activation: Activation
    epochs: int | None
    l2: float
    learning_rate: float


class _Shuffled:
    """Encoded rows in random order, the held-out first. The target is standardised, and weights average 1."""

    def __init__(self, training: Dataset, encoding: Encoding, target: Number) -> None:
        self._engine, self._encoding = training.engine, encoding
        self._size = min(_BLOCK_ROWS, _BLOCK_CELLS // row_cells(encoding))
        if training.count >= _FEWEST_TO_VALIDATE:
            wanted = min(max(training.count // 10, min(training.count // 5, 200)), _MOST_HELD_OUT, self._size)
            folds = hold_out(training, wanted / training.count)
            (pair,) = folds.pairs
            rows = sql(
                "(SELECT {columns}, CAST(NOT {test} AS INTEGER) AS side FROM {rows} AS dealt WHERE {used})",
                columns=training.columns,
                test=among(pair.test),
                rows=folds.rows,
                used=among(pair.train + pair.test),
            )
        else:
            rows = sql("(SELECT *, 1 AS side FROM {rows} AS source)", rows=training.rows)
        sided = replace(training, rows=rows, carried=(*training.carried, "side"))
        self._table = self._engine.materialise(_shuffle(sided, encoding, target, total_weight(training)))
        total, self.count = aggregate(self._engine, self._table, [sql("count(*)"), sql("sum(side)")])
        if not self.count:  # the keys that were left have no earlier rows
            self.count = total
        self._tested = total - self.count
        self.held_out = min(self._tested, _MOST_HELD_OUT, self._size)
        self.validation = list(self._read(self.held_out, 0))
        self._kept = list(self._read(self.count, self._tested)) if self.count <= self._size else None

    def epoch(self) -> Iterator[Block]:
        return iter(self._kept) if self._kept else self._read(self.count, self._tested)

    def _read(self, count: int, skip: int) -> Iterator[Block]:
        rows = sql("(FROM {table} LIMIT {count} OFFSET {skip})", table=self._table, count=count, skip=skip)
        even = math.ceil(count / math.ceil(count / self._size)) if count else 1
        return (Block.of(self._encoding, batch, np.float32) for batch in batches(self._engine, rows, even))


@dataclass
class _Watch:
    """Keeps the best weights. When progress stalls it slows Adam down, and in the end calls a stop."""

    adam: Adam
    history: list[Check] = field(default_factory=list)
    best: tuple[float, Check, Floats] | None = None
    mark: float = math.inf
    idle_checks: int = 0
    marked_step: int = 0
    slowdowns: int = 0

    def settled(self, check: Check) -> bool:
        loss = check.training_loss if check.validation_loss is None else check.validation_loss
        if not math.isfinite(loss):
            raise Error("the network's training diverged. Lower learning_rate or l2.")
        self.history.append(check)
        if self.best is None or loss < self.best[0]:
            self.best = loss, check, self.adam.average.copy()
        self.idle_checks += 1
        if loss < self.mark * (1 - _GAIN) - 1e-6:
            self.mark, self.idle_checks, self.marked_step = loss, 0, self.adam.steps
        elif self.idle_checks >= _PATIENT_CHECKS and self.adam.steps - self.marked_step >= _PATIENT_STEPS:
            self.idle_checks, self.marked_step, self.slowdowns = 0, self.adam.steps, self.slowdowns + 1
            self.adam.rate /= 4
        return self.slowdowns > _SLOWDOWNS


def fit(call: Call, training: Dataset, settings: Settings) -> Network:
    about, training = About.of(call, training), repeated(training)
    target = training.target
    assert target is not None
    encoding, scaled = _limited(call, training), _target_scale(training, target)
    units = [*settings.hidden, score_count(target)]
    net = Perceptron(encoding.width, units, settings.activation, target.classifies)
    if net.size > MAX_WEIGHTS or len(settings.hidden) > MAX_LAYERS:
        raise Error(
            f"the network would have {net.size:,} weights in {len(settings.hidden):,} hidden layers, and the "
            f"limits are {MAX_WEIGHTS:,} and {MAX_LAYERS}. Make hidden smaller, or name fewer features."
        )
    rows = _Shuffled(training, encoding, scaled)
    if not rows.held_out:
        call.note(f"With under {_FEWEST_TO_VALIDATE} rows none are held out, so the network may overfit.")
    with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
        watch = _descend(call, training, encoding, net, rows, settings)
    assert watch.best is not None
    _, best, weights = watch.best
    unit = 1.0 if target.classifies else 2 * scaled.scale**2
    history = tuple(_in_units(check, unit) for check in watch.history)
    layers = _stored(net.layers(weights), encoding, scaled)
    return Network(
        about, encoding, layers, settings.activation, history, _in_units(best, unit), rows.held_out
    )


def _descend(
    call: Call, training: Dataset, encoding: Encoding, net: Perceptron, rows: _Shuffled, settings: Settings
) -> _Watch:
    random = np.random.default_rng(training.seed)
    adam = Adam(net.start(random, encoding.dense + len(encoding.categories)), settings.learning_rate)
    penalty = (1 - net.biases()) * (settings.l2 / total_weight(training))
    size = min(max(rows.count // 100, 32), 512)
    epochs = settings.epochs or max(_EPOCHS, _LEAST_STEPS // math.ceil(rows.count / size))
    watch, seen = _Watch(adam), 0
    with call.progress("blocks") as tick:
        for block in (block for _ in range(epochs) for block in rows.epoch()):
            loss = 0.0
            for batch in block.take(random.permutation(len(block.y))).split(size):
                batch_loss, gradient = net.gradient(adam.weights, batch)
                adam.step(gradient / min(size, len(block.y)) + penalty * adam.weights)
                loss += batch_loss
            seen += len(block.y)
            tick()
            held_out = _mean_loss(net, adam.average, rows.validation[0]) if rows.validation else None
            if watch.settled(
                Check(round(seen / rows.count, 3), loss / float(block.w.sum()), held_out, adam.rate)
            ):
                return watch
    call.note(f"Training reached its limit of {epochs:,} epochs before it settled. More may help.")
    return watch


def _mean_loss(net: Perceptron, weights: Floats, block: Block) -> float:
    return sum(net.loss(weights, part) for part in block.split(1024)) / float(block.w.sum())


def _limited(call: Call, training: Dataset) -> Encoding:
    """A network's answers are wild beyond the range that it has seen, so inputs are held within it."""
    encoding, ranges = (
        exact_encoding(call, training, _LEVELS).rounded(),
        {f.name: f.range for f in training.features if not f.categorical},
    )
    return replace(
        encoding, numbers=tuple(replace(n, limits=ranges[n.column.name]) for n in encoding.numbers)
    )


def _target_scale(training: Dataset, target: Target) -> Number:
    plain = Number(target.column, 0.0, 1.0, False)
    if target.classifies:
        return plain
    mean, variance = aggregate(training.engine, training.rows, [sql("favg(y)"), sql("var_pop(y)")])
    return plain.shifted(mean, variance).rounded()


def _shuffle(training: Dataset, encoding: Encoding, target: Number, weight: float) -> Sql:
    y = sql("(y - {mean}) / {scale}", mean=target.mean, scale=target.scale)
    cells = {f"z{at}": cast(name(f"z{at}"), "FLOAT") for at in range(1, encoding.dense)}
    cells["y"] = cast(name("y"), "SMALLINT") if target.column.categorical else cast(y, "FLOAT")
    cells["w"] = cast(sql("w / {mean}", mean=weight / training.count), "FLOAT")
    cells["side"] = name("side")
    codes = [code_name(at) for at in range(len(encoding.categories))]
    return training.engine.step(
        "learners/shuffle",
        cells=[*(alias(value, column) for column, value in cells.items()), *codes],
        columns=[*map(name, cells), *codes],
        rows=encoded(training, encoding, drawn(training), ("draw", "side")),
        first=[name("side"), name("draw")],
    )


def _in_units(check: Check, unit: float) -> Check:
    held_out = check.validation_loss and check.validation_loss * unit
    return replace(check, training_loss=check.training_loss * unit, validation_loss=held_out)


def _stored(layers: list[Floats], encoding: Encoding, target: Number) -> tuple[Matrix, ...]:
    """In no more digits than training kept, and with the outputs in the target's own units."""
    layers = [layer.astype(np.float64).round(7) for layer in (encoding.completed(layers[0]), *layers[1:])]
    layers[-1] *= target.scale
    layers[-1][:, 0] += target.mean
    return tuple(map(stored, layers))
