"""The draws of a small table's rows, in memory and in its order. They are those that `drawn` gives."""

import hashlib
from itertools import takewhile

import numpy as np
import pyarrow as pa

from dbmine.arrays import Ints, ranges, run_lengths
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.sampling import DRAWS, NO_NUMBER, held_keys, scrambled, tie_breakers, whole_number
from dbmine.engines.fragments import Sql, alias, sql

_COPY_STEP = 1103515245
_TEXT_BYTES = 64
_LEADING = 4
_REPEATS = 4
"""With fewer rows than this to a text, the engine is the quicker to hash them."""


def draws_in_memory(training: Dataset, quick: list[Feature] | None, unheld: Sql) -> Ints:
    """From the `quick` key, or else from every feature. `unheld` has those that the snapshot lacks."""
    key = training.features if quick is None else quick
    fetched = _text_keys(training, [feature for feature in key if feature.column.family == "text"], unheld)
    if rest := [feature for feature in key if feature not in fetched and not training.held([feature])]:
        cells = [alias(whole_number(training, feature), f"v{at}") for at, feature in enumerate(rest)]
        found = training.engine.arrays(sql("SELECT {cells} FROM {rows} AS source", cells=cells, rows=unheld))
        fetched |= zip(rest, found.values(), strict=True)
    keys = held_keys(training, key, fetched)
    return scrambled(keys if quick is not None else _apart(training, keys))


def _text_keys(training: Dataset, texts: list[Feature], rows: Sql) -> dict[Feature, Ints]:
    """`columns/text_key` for those that repeat their values, each of which is hashed once in a batch."""
    engine, parts = training.engine, {feature: list[Ints]() for feature in texts}
    query = sql("SELECT {texts} FROM {rows} AS source", texts=[feature.value for feature in texts], rows=rows)
    for batch in engine.batches(query, engine.resources.batch_rows(_TEXT_BYTES)) if texts else ():
        columns = {f: column for f, column in zip(texts, batch.columns, strict=True) if f in parts}
        for feature, keys in zip(columns, engine.resources.map(_hashed, columns.values()), strict=True):
            if keys is None:
                del parts[feature]
            else:
                parts[feature].append(keys)
    return {feature: np.concatenate(keys) for feature, keys in parts.items()}


def _hashed(texts: pa.Array) -> Ints | None:
    encoded = texts.dictionary_encode(null_encoding="encode")
    if len(encoded.dictionary) > max(len(texts) // _REPEATS, 1000):
        return None
    keys = [
        NO_NUMBER
        if text is None
        else int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:7], 16)
        for text in encoded.dictionary.to_pylist()
    ]
    return np.asarray(np.array(keys, np.int64).take(encoded.indices.to_numpy()))


def _apart(training: Dataset, keys: Ints) -> Ints:
    """As `columns/copies_apart` does: a key's rows are numbered from 1, in the order of their values."""
    ordered = np.sort(keys.astype(np.int32))
    shared = np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))
    copies = np.ones(len(keys), np.int64)
    if len(shared):
        shared = _in_order(training, shared, keys[shared])
        copies[shared] = ranges(1, run_lengths(keys[shared]))
    return (keys + _COPY_STEP * copies) % DRAWS


def _in_order(training: Dataset, rows: Ints, keys: Ints) -> Ints:
    """Some rows by their keys and `tie_breakers`. The first numbers mostly tell, which spares a scan."""
    leading = [*takewhile(lambda feature: training.held([feature]), training.features[:_LEADING])]
    if leading:
        values = np.vstack([keys, training.snapshots[training.rows].numbers(leading, rows)])
        order = np.lexsort(values[::-1])
        later, earlier = values[:, order[1:]], values[:, order[:-1]]
        if not ((later == earlier) | (np.isnan(later) & np.isnan(earlier))).all(axis=0).any():
            return rows[order]
    engine = training.engine
    query = (
        "SELECT place FROM {rows} AS source JOIN {listed} AS listed USING (place) ORDER BY row_key, {order}"
    )
    listed = engine.upload({"place": rows + 1, "row_key": keys})
    found = engine.arrays(sql(query, rows=training.rows, listed=listed, order=tie_breakers(training)))
    return np.asarray(found["place"] - 1)
