"""Kernels over the records of a growing tree. A record is a row in a node."""

import numpy as np

from dbmine.columns.counting.counts import Numbers
from dbmine.engines.jit import kernel


@kernel
def build_histogram(
    codes: Numbers, row: Numbers, group: Numbers, amounts: Numbers, counts: Numbers, sums: Numbers, width: int
) -> None:
    """Count each record in the cell of its group and its row's code, and add up its amounts there.

    A group has `width` cells. `amounts` is (n_records, n_amounts), and `sums` is (n_cells, n_amounts).
    """
    stride, n_amounts = np.uint64(width), amounts.shape[1]
    for record in range(len(row)):
        cell = group[record] * stride + np.uint64(codes[row[record]])
        counts[cell] += 1
        if n_amounts:
            sums[cell, 0] += amounts[record, 0]
            for amount in range(1, n_amounts):
                sums[cell, amount] += amounts[record, amount]


@kernel
def share_out(pool: Numbers, child: Numbers, share: Numbers, counts: Numbers, sums: Numbers) -> None:
    """Add to each child's cells the counts of its pool, and its share of their sums. A line is a node."""
    for line in range(len(pool)):
        for cell in range(counts.shape[1]):
            counts[child[line], cell] += counts[pool[line], cell]
        for cell in range(sums.shape[1]):
            sums[child[line], cell] += share[line] * sums[pool[line], cell]


@kernel
def records_in_bins(codes: Numbers, row: Numbers, cell: Numbers, is_open: Numbers, found: Numbers) -> int:
    """List in `found` the records whose `cell` plus code is open, and give their number."""
    n_found = 0
    for record in range(len(row)):
        if is_open[cell[record] + codes[row[record]]]:
            found[n_found] = record
            n_found += 1
    return n_found


@kernel
def sort_by_node(
    ranked: tuple[Numbers, Numbers, Numbers],
    first: Numbers,
    records: tuple[Numbers, Numbers, Numbers],
    lines: tuple[Numbers, Numbers, Numbers],
    starts: Numbers,
    out: tuple[Numbers, Numbers, Numbers, Numbers],
) -> None:
    """A counting sort of the records, taken in the order of their rows' keys, which thus holds in each node.

    The records of a row run from `first[row]` to `first[row + 1]`. Likewise a node or pool has a run of
    `lines`, each of which copies its records to a segment, with a share. Codes and weights may be empty.
    """
    (rows, keys, codes), (node, target, weight), (first_line, segment, share) = ranked, records, lines
    out_key, out_code, out_target, out_weight = out
    vacant, one = starts.astype(np.uint32), np.uint32(1)
    for rank in range(len(rows)):
        record, stop = np.uint64(first[rows[rank]]), first[rows[rank] + one]
        while record < stop:
            line, end = np.uint64(first_line[node[record]]), first_line[node[record] + one]
            while line < end:
                at = vacant[segment[line]]
                vacant[segment[line]], out_key[at], out_target[at] = at + 1, keys[rank], target[record]
                if len(codes):
                    out_code[at] = codes[rank]
                if len(weight):
                    out_weight[at] = weight[record] * share[line]
                line += one
            record += one
