"""Kernels over a tree's sample: part its rows among the nodes, and sum their gradients by bin.

`order` lists the sample's rows, and `spans[node]` is where a node's start and stop in it. Loops take a few
rows at a time, and read before they write, so that the processor can overlap their look-ups.
"""

import numpy as np
from numpy.typing import NDArray

from dbmine.backends.gradients import Codes, Flags, IntArray
from dbmine.engines.jit import kernel

Rows = NDArray[np.uint32]

_BAND = 32
"""The histograms of so many features stay in the processor's nearest cache while the rows go by."""


@kernel
def _partition(codes: Codes, feature: int, goes_right: Flags, rows: Rows, spare: Rows) -> int:
    """Put the rows that go left first, without a branch, and give their number."""
    n_left = n_right = 0
    column, done = np.uint64(feature), len(rows) // 4 * 4
    for j in range(0, done, 4):
        a, b, c, d = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
        sides = codes[a, column], codes[b, column], codes[c, column], codes[d, column]
        for row, right in (
            (a, goes_right[sides[0]]),
            (b, goes_right[sides[1]]),
            (c, goes_right[sides[2]]),
            (d, goes_right[sides[3]]),
        ):
            rows[np.uint64(n_left)] = spare[np.uint64(n_right)] = row
            n_left, n_right = n_left + 1 - right, n_right + right
    for row in rows[done:]:
        right = goes_right[codes[row, column]]
        rows[n_left] = spare[n_right] = row
        n_left, n_right = n_left + 1 - right, n_right + right
    moved = rows[n_left:]
    for j in range(n_right):
        moved[j] = spare[j]
    return n_left


@kernel
def _build_histogram(codes: Codes, packed: IntArray, rows: Rows, columns: IntArray, out: IntArray) -> None:
    """Add each row's packed gradients to its bins. `out` is (n_columns, n_bins, n_channels)."""
    cells, n_channels, done = out.ravel(), out.shape[2], len(rows) // 2 * 2
    width, stride = np.uint64(n_channels), np.uint64(out.shape[1] * n_channels)
    cells[:] = 0
    for j in range(0, done if n_channels == 1 else 0, 2):  # without the products below, a fifth quicker
        a, b, first = rows[j], rows[j + 1], np.uint64(0)
        of_a, of_b = packed[a, 0], packed[b, 0]
        for at in range(len(columns)):
            in_a, in_b = codes[a, np.uint64(columns[at])], codes[b, np.uint64(columns[at])]
            cells[first + in_a] += of_a
            cells[first + in_b] += of_b
            first += stride
    for j in range(0, done if n_channels > 1 else 0, 2):
        a, b = rows[j], rows[j + 1]
        for channel in range(n_channels):
            of_a, of_b, first = packed[a, channel], packed[b, channel], np.uint64(channel)
            for at in range(len(columns)):
                in_a, in_b = codes[a, np.uint64(columns[at])], codes[b, np.uint64(columns[at])]
                cells[first + in_a * width] += of_a
                cells[first + in_b * width] += of_b
                first += stride
    for row in rows[done:]:
        for at in range(len(columns)):
            for channel in range(n_channels):
                out[at, codes[row, columns[at]], channel] += packed[row, channel]


@kernel
def run_wave(
    sample: tuple[Codes, IntArray, Rows, Rows, IntArray],
    splits: IntArray,
    goes_right: Flags,
    nodes: IntArray,
    columns: IntArray,
    out: IntArray,
    first: int,
    last: int,
) -> None:
    """`GradientSample.histograms`, for columns `first` to `last - 1`. Codes are (n_rows, n_features)."""
    codes, packed, order, spare, spans = sample
    for k in range(len(splits)):
        start, stop, left = spans[splits[k, 0], 0], spans[splits[k, 0], 1], splits[k, 2]
        middle = start + _partition(codes, splits[k, 1], goes_right[k], order[start:stop], spare)
        spans[left, 0], spans[left, 1], spans[left + 1, 0], spans[left + 1, 1] = start, middle, middle, stop
    n_bands = -(-(last - first) // _BAND)
    for k in range(len(nodes)):
        rows = order[spans[nodes[k], 0] : spans[nodes[k], 1]]
        for band in range(n_bands):
            low, high = (
                first + (last - first) * band // n_bands,
                first + (last - first) * (band + 1) // n_bands,
            )
            _build_histogram(codes, packed, rows, columns[k][low:high], out[k][low:high])


@kernel
def sum_outputs(outputs: IntArray, order: Rows, spans: IntArray) -> IntArray:
    """The sum of the rows of each span, shape (n_spans, n_outputs)."""
    sums = np.zeros((len(spans), outputs.shape[1]), np.int64)
    for k in range(len(spans)):
        for row in order[spans[k, 0] : spans[k, 1]]:
            for output in range(outputs.shape[1]):
                sums[k, output] += outputs[row, output]
    return sums
