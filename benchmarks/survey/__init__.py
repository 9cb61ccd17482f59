"""Every function with its defaults: beside its peer, through each interface, and at ten times the rows.

FUNCTIONS narrows it, by patterns such as "k* pca". A peer's time includes its fetch.
"""

import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache

import dbmine
from benchmarks.harness import MISSED, Timing, apart, case, peak_megabytes, timed
from benchmarks.survey import interrupting
from benchmarks.survey.jobs import SOURCE, chosen_jobs
from benchmarks.survey.shapes import FEW, SOME, Shape, mixed, odd_shapes, opened, stored

_WARM_UP = Shape("warm-up", mixed(300))
_MEMORY_LIMIT = "256MB"
"""DuckDB's own. The largest table of `growth` takes about twice this in memory."""
_LONG = 1.0
"""Seconds from which a job is large enough for its fixed costs to matter little."""
_BY_SQL = {
    **{tree: {"max_depth": 6} for tree in ("cart", "id3", "c45")},
    **{ensemble: {"trees": 3, "max_depth": 6} for ensemble in ("gradient_boosting", "random_forest")},
}
"""With their defaults, these take minutes as SQL."""
_SEARCHES = ("auto", "tune")
"""They train the other functions many times over, and have their peers in `selection`."""


def _accuracy(model):
    return model.evaluate("new").filter("metric = 'accuracy'").fetchall()[0][2]


def _best(work):
    """Of three runs, unless one is so long that loading a library or a kernel hardly shows."""
    seconds, result = timed(work)
    return (min(seconds, timed(work, 2)[0]) if seconds < 1.5 else seconds), result


def _beside_peer(job, data, label, target):
    from benchmarks.survey.peers import PEERS

    peer, label = PEERS.get(job.function), f"`{job.function}`, {label}"
    with opened(data) as (db, source):

        def fetched():
            if data.kind == "pandas":
                return source
            return db.connection.sql(f"SELECT COLUMNS('{peer.columns}') FROM '{source}'").df()

        def ours():
            result = job.run(db, source)
            return result, _accuracy(result) if job.function == "knn" else None  # it works when it predicts

        def theirs():
            found = peer.run(*(fetched() for argument in job.arguments if argument == SOURCE))
            return found(new) if job.function == "knn" else found

        new = db.sql("FROM new").df()
        try:
            seconds, (result, accuracy) = _best(ours)
        except dbmine.Error as refusal:
            return {"Job": label, "Refused": str(refusal)}
        try:
            peer_seconds, quality = _best(theirs) if peer else (None, None)
        except NotImplementedError:
            peer_seconds, quality = None, None
        if job.trains and "target" in job.options:
            quality = quality(new) if callable(quality) else quality
            against = f", against {quality:.3f}" if quality else ""
            quality = f"held-out accuracy {accuracy or _accuracy(result):.3f}{against}"
        elif quality:
            quality = f"{result.info['cost'] / quality:.3f} of the peer's cost"
        if not peer_seconds:
            return Timing(label, seconds, quality=quality or "")
        return Timing(label, seconds, peer.name, peer_seconds, target(peer_seconds), quality or "")


def _beside_peers(shapes, target):
    """`target` gives the least ratio from the peer's seconds."""
    jobs = [job for job in chosen_jobs() if job.reads_rows and job.function not in _SEARCHES]
    for shape in [_WARM_UP, *shapes]:
        with stored(shape) as data:
            rows = (_beside_peer(job, data, shape.label, target) for job in jobs)
            yield from (row for row in rows if shape is not _WARM_UP)


def _everyday_target(peer_seconds):
    return 2 if peer_seconds > 0.2 else 1


@case
def everyday(scale):
    return _beside_peers([Shape(f"{1e5 * scale:,.0f} rows", mixed(1e5 * scale))], _everyday_target)


@case
def flights(scale):
    return _beside_peers([Shape("Flights", None)], _everyday_target)


@case
def wide(scale):
    return _beside_peers([Shape("500 columns", mixed(1e4 * scale, numbers=495))], lambda _: 1)


@case
def million(scale):
    return _beside_peers([Shape(f"{1e6 * scale:,.0f} rows", mixed(1e6 * scale))], lambda _: 2)


@case
def other_shapes(scale):
    return _beside_peers(odd_shapes(5e4 * scale), lambda _: None)


def _afresh(data):
    """A copy of the file, so that nothing pays for the models that were stored in it before."""
    return replace(data, file=shutil.copy(data.file, data.file.replace(".duckdb", "_copy.duckdb")))


def _three_ways(job, data):
    output = f"{data.file}.parquet"
    with opened(_afresh(data)) as (db, source):
        python, _ = timed(lambda: job.in_python(db, source, output))
    with opened(_afresh(data)) as (db, source):
        sql, _ = timed(lambda: job.in_sql(db, source, output))
    file = _afresh(data).file
    shell, _ = timed(lambda: job.in_shell(file, data.source, output))
    slow = [MISSED * (seconds > 1.2 * python + 0.5) for seconds in (sql, shell)]
    return {
        "Function": f"`{job.function}`",
        "Python, s": f"{python:.2f}",
        "SQL, s": f"{sql:.2f}{slow[0]}",
        "Shell, s": f"{shell:.2f}{slow[1]}",
    }


@case
def three_ways(scale):
    """SQL and the shell should cost at most 1.2 times Python, plus 0.5 s."""
    from benchmarks.starting import with_bytecode

    with_bytecode()
    with stored(Shape("", mixed(1e5 * scale))) as data:
        for job in chosen_jobs():
            with opened(_afresh(data)) as (db, _):
                job.in_sql(db, FEW, f"{data.file}.parquet")  # so that imports are timed for the shell alone
            yield _three_ways(job, data)


@contextmanager
def _tables(scale):
    """A function that gives a table of so many rows, times the scale. Each is made once."""
    with ExitStack() as stack:
        yield cache(lambda rows: stack.enter_context(stored(Shape("", mixed(rows * scale)))))


def _by_sql(job, data, threads):
    """The seconds of one call, and the share of them in which no statement ran."""
    statements = []
    with dbmine.connect(
        data.file, execution="sql", trace=lambda _, seconds: statements.append(seconds)
    ) as db:
        db.sql(f"SET threads = {threads}")
        statements.clear()
        seconds, _ = timed(lambda: job.run(db, data.source))
    return seconds, max(1 - sum(statements) / seconds, 0)


@case
def serial_python(scale):
    """What Python does between statements gains nothing from more cores. It should be under a tenth.

    A function is given more rows until it takes a second. One that stays far below that is not judged.
    """
    with _tables(scale) as table:
        for job in chosen_jobs():
            if job.function in ("knn", "mlp", *_SEARCHES) or job.kind not in ("trainer", "table"):
                continue  # no form in SQL, or a lazy result
            job = replace(job, options=job.options | (fewer := _BY_SQL.get(job.function, {})))
            _by_sql(job, replace(table(2e5), source=FEW), 2)  # so that imports are not timed
            for rows in (2e5, 1e6, 5e6):
                two, share = _by_sql(job, data := table(rows), 2)
                if two >= _LONG:
                    break
            yield {
                "Function": ", ".join([f"`{job.function}`", *(f"`{k}={x}`" for k, x in fewer.items())]),
                "Rows": f"{data.rows:,}",
                "1 thread, s": f"{_by_sql(job, data, 1)[0]:.2f}",
                "2 threads, s": f"{two:.2f}",
                "Serial Python": f"{share:.0%}{MISSED * (share > 0.1 and two > _LONG / 2)}",
            }


def _measured(job, data):
    """The seconds and the peak memory of one call, or why it is refused."""
    with opened(data) as (db, source):
        job.run(db, FEW if job.function in _SEARCHES else SOME)  # so that imports are not timed
        db.sql(f"SET memory_limit = '{_MEMORY_LIMIT}'")
        try:
            return timed(lambda: job.run(db, source))[0], peak_megabytes()
        except dbmine.Error as refusal:
            return str(refusal).splitlines()[0]


@case
def growth(scale):
    """Ten times the rows should take at most twelve times as long. Each call has a process of its own.

    A function that is slow on the smaller table starts from a tenth of it.
    """
    with _tables(scale) as table:
        for job in (job for job in chosen_jobs() if job.reads_rows):
            rows = 5e4 if job.function in _SEARCHES else 5e5
            few = apart(_measured, job, table(rows))
            if isinstance(few, str) or few[0] > 1.5 * _LONG:
                few, many, rows = apart(_measured, job, table(rows / 10)), few, rows / 10
            else:
                many = apart(_measured, job, table(rows * 10))
            cells = [x if isinstance(x, str) else f"{x[0]:.2f} s, {x[1]:,.0f} MB" for x in (few, many)]
            refused = isinstance(few, str) or isinstance(many, str)
            time, memory = (0, 0) if refused else (b / a for a, b in zip(few, many, strict=True))
            yield {
                "Function": f"`{job.function}`",
                "Rows": f"{table(rows).rows:,}",
                "At those": cells[0],
                "At ten times": cells[1],
                "Time grows": f"{time:.1f}x{MISSED * (time > 12)}" if time else MISSED,
                "Memory grows": f"{memory:.1f}x" if memory else "",
            }


@case
def interrupts(scale):
    """Work that takes over two seconds should show progress, and stop within one second of Ctrl-C."""
    with _tables(scale) as table:
        for work in interrupting.chosen_work():
            yield interrupting.row(work, table(work.rows))
