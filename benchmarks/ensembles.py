"""Boosting and forests beside LightGBM, XGBoost and scikit-learn, which start with their data in memory.

The accuracy cases read real tables from the folder in DBMINE_TABLES: Parquet files with a `part` column of
"train" or "test", and a tables.json that gives each one's task, target and columns to exclude. The peers'
losses and seconds come from the JSON file in DBMINE_PEERS.
"""

import json
import math
import os
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dbmine
from benchmarks.harness import MISSED, Timing, case, peak_megabytes, timed

EQUAL_WORK = {"trees": 300, "max_leaves": 31, "learning_rate": 0.1}
PART = 250_000


def part(rows, seed, numbers=16, texts=4, classes=2):
    """Smooth effects and interactions of numbers and of texts with 3 to 192 values, with some NULLs."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    x = random.normal(size=(rows, numbers)).astype(np.float32)
    sizes = [3 * 4 ** (at % 4) for at in range(texts)]
    codes = [(size * random.random(rows) ** 1.5).astype(np.int32) for size in sizes]
    effects = [fixed.normal(size=size)[own] for size, own in zip(sizes, codes, strict=True)]
    causes = np.column_stack([x[:, :16], *effects])
    mixing = fixed.normal(size=(causes.shape[1], 12)) * (fixed.random((causes.shape[1], 12)) < 0.2)
    margins = np.tanh(causes @ mixing) @ fixed.normal(size=(12, classes)) * 0.7
    margins[:, 0] += x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2])
    columns = {f"x{at}": pa.array(x[:, at]) for at in range(numbers)}
    columns |= {f"x{at}": pa.array(np.rint(10 * x[:, at]).astype(np.int32)) for at in range(3, numbers, 4)}
    columns |= {f"x{at}": pa.array(x[:, at], mask=random.random(rows) < 0.1) for at in range(2, numbers, 8)}
    for at, (size, own) in enumerate(zip(sizes, codes, strict=True)):
        columns[f"t{at}"] = pa.array([f"kind {k}" for k in range(size)]).take(own)
    return pa.table({**columns, "y": (margins + random.gumbel(size=margins.shape)).argmax(axis=1)})


def database(rows, new_rows=200_000, **shape):
    """The tables t and new. A small model is fitted and scored first, so that no compiling is timed."""
    db = dbmine.connect()
    for table, count, seed in (("t", int(rows), 1_000), ("new", int(new_rows), 0)):
        for start in range(0, count, PART):
            some = db.connection.from_arrow(part(min(PART, count - start), seed + start, **shape))
            some.insert_into(table) if start else some.create(table)
    warm_up(db, "FROM new LIMIT 3000", "y")
    return db


def warm_up(db, source, target):
    db.gradient_boosting(source, target=target, trees=50).evaluate(source)
    db.random_forest(source, target=target, trees=5).evaluate(source)


def frames(db):
    found = [db.sql(f"FROM {table}").df() for table in ("t", "new")]
    for column in found[0].columns.drop("y"):
        kind = "float32"
        if column.startswith("t"):
            kind = found[0][column].astype("category").dtype
        for frame in found:
            frame[column] = frame[column].astype(kind)
    return [(frame.drop(columns="y"), frame["y"].to_numpy()) for frame in found]


def peers(trees):
    import lightgbm
    import xgboost

    shared = {"n_estimators": trees, "learning_rate": 0.1}
    leafwise = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "enable_categorical": True}
    return {
        "LightGBM": lightgbm.LGBMClassifier(**shared, num_leaves=31, verbose=-1),
        "XGBoost": xgboost.XGBClassifier(**shared, **leafwise),
    }


def metric(model, source, name):
    return next(
        value for found, label, value in model.evaluate(source).fetchall() if (found, label) == (name, None)
    )


def beside_peers(job, db, target=None, trees=300, scoring=False):
    """The peer is the faster of the two, and the loss is set beside the better."""
    seconds, model = timed(lambda: db.gradient_boosting("t", target="y", **EQUAL_WORK | {"trees": trees}))
    loss, ((x, y), (new_x, new_y)) = metric(model, "new", "log_loss"), frames(db)
    fitted = peers(trees)
    times = {name: timed(lambda peer=peer: peer.fit(x, y))[0] for name, peer in fitted.items()}
    scored = {name: timed(lambda peer=peer: peer.predict_proba(new_x)) for name, peer in fitted.items()}
    losses = {name: -np.log(p[np.arange(len(new_y)), new_y]).mean() for name, (_, p) in scored.items()}
    quality = f"log loss {loss:.4f}; " + "; ".join(f"{name} {value:.4f}" for name, value in losses.items())
    faster = min(times, key=times.get)
    behind = target and loss > 1.002 * min(losses.values())
    yield Timing(job, seconds, faster, times[faster], target, quality + MISSED * bool(behind))
    if scoring:
        seconds, _ = timed(lambda: model.predict("new").select("probability").fetchnumpy(), 2)
        for name, least in (("XGBoost", 3), ("LightGBM", 10)):
            yield Timing(f"scoring {len(new_y):,} rows", seconds, name, scored[name][0], least)


@case
def large(scale):
    db = database(3e6 * scale, 1e6 * scale)
    yield from beside_peers(f"300 trees, {3e6 * scale:,.0f} x 20", db, 5, scoring=True)


@case
def small(scale):
    yield from beside_peers(f"300 trees, {1e5 * scale:,.0f} x 20", database(1e5 * scale), 2)


@case
def shapes(scale):
    rows = 500_000 * scale
    yield from beside_peers(
        f"300 trees, {rows:,.0f} x 20, 16 of them text", database(rows, numbers=4, texts=16)
    )
    yield from beside_peers(
        f"100 rounds, {rows:,.0f} x 20, 10 classes", database(rows, classes=10), trees=100
    )
    wide = database(rows / 5, 20_000, numbers=496)
    yield from beside_peers(f"100 trees, {rows / 5:,.0f} x 500", wide, trees=100)


@case
def parquet(scale):
    rows = int(50e6 * scale)
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, rows, PART):
            pq.write_table(part(min(PART, rows - start), 1_000 + start), f"{folder}/{start}.parquet")
        db = dbmine.connect(
            duckdb.connect(config={"memory_limit": "1GB", "temp_directory": f"{folder}/spill"})
        )
        seconds, model = timed(lambda: db.gradient_boosting(f"{folder}/*.parquet", target="y", **EQUAL_WORK))
        loss, peak = metric(model, part(200_000, 0), "log_loss"), peak_megabytes()
    quality = f"log loss {loss:.4f}; the process peaked at {peak:,.0f} MB{MISSED * (peak > 2000)}"
    yield Timing(f"300 trees, {rows:,} x 20 of Parquet, memory_limit 1 GB", seconds, quality=quality)


def on_real_tables(trainer, peer, least_ratio):
    """Test loss with the defaults, as a share of the peer's. A loss under 0.005 is left out of the mean."""
    if not {"DBMINE_TABLES", "DBMINE_PEERS"} <= os.environ.keys():
        return
    folder, known = (
        Path(os.environ["DBMINE_TABLES"]),
        json.loads(Path(os.environ["DBMINE_PEERS"]).read_text()),
    )
    db, logs, total, peer_total = database(3_000, 3_000), [], 0.0, 0.0
    for name, about in json.loads((folder / "tables.json").read_text()).items():
        for side in ("train", "test"):
            rows = db.connection.read_parquet(str(folder / f"{name}.parquet")).filter(f"part = '{side}'")
            rows.create(f"{name}_{side}")
        regress, theirs = about["task"] == "regression", known[name][peer]
        options = {
            "target": about["target"],
            "exclude": about["exclude"],
            "task": "regress" if regress else "classify",
        }
        seconds, model = timed(lambda n=name, o=options: getattr(db, trainer)(f"{n}_train", **o))
        loss = metric(model, f"{name}_test", "rmse" if regress else "log_loss")
        logs += [math.log(loss / theirs["loss"])] if theirs["loss"] > 0.005 else []
        total, peer_total = total + seconds, peer_total + theirs["seconds"]
        size = f"{model.info['trees']} trees, {model.info['leaves']:,} leaves"
        yield Timing(
            name,
            seconds,
            peer,
            theirs["seconds"],
            quality=f"{loss:.5g}, {loss / theirs['loss']:.3f} of the peer's; {size}",
        )
    mean = math.exp(np.mean(logs))
    quality = f"geometric mean {mean:.3f} of the peer's loss{MISSED * (mean > 1)}"
    yield Timing(f"{trainer}, all tables", total, peer, peer_total, least_ratio, quality)


@case
def boosting_accuracy(scale):
    yield from on_real_tables("gradient_boosting", "chimeraboost", 2)


@case
def forest_accuracy(scale):
    yield from on_real_tables("random_forest", "random_forest", 3)
