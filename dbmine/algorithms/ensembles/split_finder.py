"""Kernels that grow a tree best first, from histograms of packed gradients that either backend made.

A split is a prefix of an order of a feature's bins: by value with the missing ones first or last, or for
categories by their mean gradient (Fisher, 1958). Its gain is that of a Newton step (Chen and Guestrin, 2016).
"""

import numpy as np
from numpy.typing import NDArray

from dbmine.backends.gradients import N_CODES, Flags, FloatArray, IntArray, Records
from dbmine.engines.jit import kernel

Narrow = NDArray[np.int32]

NODE = np.dtype(
    [
        *((field, np.int64) for field in ("feature", "left", "depth", "slot", "sibling", "tried", "key")),
        *((field, np.float64) for field in ("gain", "low", "high")),
    ]
)
"""`left` is 0 until the children exist. `sibling` is the node whose histogram is the parent's less this
one's. `tried` counts the features that were searched, `key` seeds their order, and the value must lie
between `low` and `high`."""

FEATURE = np.dtype([(field, np.int64) for field in ("n_bins", "categorical", "monotone")])

GROWTH = np.dtype(
    [
        *(
            (field, np.int64)
            for field in ("max_leaves", "max_depth", "counted", "subtracts", "batched", "least")
        ),
        *((field, np.float64) for field in ("l2", "smoothing", "step")),
        *(
            (field, np.int64)
            for field in ("n_nodes", "n_slots", "n_open", "n_waiting", "n_splits", "batch_start")
        ),
    ]
)
"""The rules, in the units of the packed sums, and how far the tree has got. `least` is the least hessian
of a leaf, or its fewest rows if they are `counted`. `step` turns a ratio of sums into a value."""

_HESSIAN = 2**32 - 1
_NOISE = 1e-6
"""A gain below this share of the node's own score is the rounding of the gradients."""


def search_room(n_channels: int) -> tuple[FloatArray, FloatArray, Narrow, IntArray]:
    """Scratch arrays: each cut's score, the categories' sort keys, running sums, and orders of the bins."""
    orders = np.tile(np.arange(N_CODES + 1), (3, 1))
    return np.zeros(N_CODES + 1), np.zeros((n_channels, N_CODES)), np.zeros((3, N_CODES), np.int32), orders


@kernel
def _mixed(key: int, salt: int) -> int:
    """A random number below 2**31."""
    x = (key + 0x632BE5AB * (salt + 1)) & 0xFFFFFFFF
    x = ((x ^ (x >> 16)) * 0x7FEB352D) & 0xFFFFFFFF
    x = ((x ^ (x >> 15)) * 0x446CA68B) & 0xFFFFFFFF
    return (x ^ (x >> 16)) >> 1


@kernel
def _value(packed: int, node: Records, growth: Records) -> float:
    """The Newton step for a packed sum, within the node's bounds."""
    step = -growth["step"] * (packed >> 32) / ((packed & _HESSIAN) + growth["l2"])
    return float(min(max(step, node["low"]), node["high"]))


@kernel
def _bounded_score(packed: int, node: Records, growth: Records) -> float:
    """Twice the fall in loss that `_value` brings."""
    ratio = _value(packed, node, growth) / growth["step"]
    return float(-ratio * (2 * (packed >> 32) + ratio * ((packed & _HESSIAN) + growth["l2"])))


@kernel
def _sort_categories(
    bins: IntArray, total: IntArray, growth: Records, keys: FloatArray, listed: IntArray
) -> int:
    """List those that the node has, by smoothed mean gradient in the channel where they differ most."""
    size = 0
    for code in range(len(bins)):
        if bins[code, 0]:
            listed[size] = code
            size += 1
    order = listed[:size]
    widest, chosen = -1.0, 0
    for channel in range(len(total) - growth["counted"]):
        mean, spread = (total[channel] >> 32) / (total[channel] & _HESSIAN), 0.0
        for code in order:
            hessian = bins[code, channel] & _HESSIAN
            excess = (bins[code, channel] >> 32) - mean * hessian
            keys[channel, code] = excess / (hessian + growth["smoothing"])
            spread += excess * keys[channel, code]
        if spread > widest:
            widest, chosen = spread, channel
    for i in range(1, len(order)):
        code, at = order[i], i
        while at and keys[chosen, order[at - 1]] > keys[chosen, code]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = code
    return size


@kernel
def _score_prefixes(
    bins: IntArray, order: IntArray, total: IntArray, growth: Records, scores: FloatArray, sums: Narrow
) -> None:
    """The sum of both sides' scores for each cut, or -1 if a side is too small.

    `bins` is (n_bins, n_channels). The running sums are a loop apart, so that the others are vectorised.
    """
    n_cuts, l2, least = len(order) - 1, growth["l2"], np.int32(growth["least"])
    gradients, hessians, support = sums[0], sums[1], sums[2]
    whole = 0
    for channel in range(len(total)):
        running = 0
        for i in range(n_cuts):
            running += bins[np.uint32(order[i]), channel]
            gradients[i], hessians[i] = running >> 32, running
        all_g, all_h = np.float64(total[channel] >> 32), np.float64(total[channel] & _HESSIAN)
        earlier = np.float64(min(channel, 1))
        for i in range(n_cuts):
            g, left, right = np.float64(gradients[i]), hessians[i] + l2, all_h - hessians[i] + l2
            score = (g * g * right + (all_g - g) * (all_g - g) * left) / (left * right)
            scores[i] = earlier * scores[i] + score
        adds = np.int32(0 < channel < len(total) - growth["counted"])  # a count takes the hessians' place
        whole = adds * whole + (total[channel] & _HESSIAN)
        for i in range(n_cuts):
            support[i] = adds * support[i] + hessians[i]
    most = np.int32(whole - least)
    for i in range(n_cuts):
        scores[i] = scores[i] if (support[i] >= least) & (support[i] <= most) else -1.0


@kernel
def _constrain(
    scores: FloatArray,
    bins: IntArray,
    order: IntArray,
    total: int,
    monotone: int,
    node: Records,
    growth: Records,
) -> None:
    """Score the cuts again with values in the node's bounds, and rule out those that go the wrong way."""
    left = 0
    for i in range(len(order) - 1):
        left += bins[order[i], 0]
        right = total - left
        if scores[i] < 0 or monotone * (_value(right, node, growth) - _value(left, node, growth)) < 0:
            scores[i] = -1.0
        else:
            scores[i] = _bounded_score(left, node, growth) + _bounded_score(right, node, growth)


@kernel
def _find_split(
    histogram: IntArray,
    columns: IntArray,
    features: Records,
    node: Records,
    growth: Records,
    sums: IntArray,
    goes_right: Flags,
    room: tuple[FloatArray, FloatArray, Narrow, IntArray],
) -> bool:
    """Record a node's best split, and its sums and its left child's. False if no feature could be split."""
    scores, keys, running, orders = room
    total, left, score_bits = sums[0], sums[1], scores.view(np.int64)
    own, bounded = 0.0, node["high"] - node["low"] < np.inf
    for channel in range(len(total)):
        packed = 0
        for code in range(features[columns[0]]["n_bins"]):
            packed += histogram[0, code, channel]
        total[channel] = packed
        own += np.float64(packed >> 32) ** 2 / ((packed & _HESSIAN) + growth["l2"])
    if bounded:
        own = _bounded_score(total[0], node, growth)
    if node["depth"] >= growth["max_depth"] or not total[0]:
        return True
    best_at, n_left, n_kept, possible = -1, 0, 0, False
    for at in range(len(columns)):
        bins, feature = histogram[at], features[columns[at]]
        size, categorical = feature["n_bins"], feature["categorical"]
        if categorical:
            size = _sort_categories(bins[:size], total, growth, keys, orders[1])
        for missing_last in range(2 if bins[0, 0] and not categorical else 1):
            order = orders[categorical, missing_last : missing_last + size]
            orders[0, size] = 0
            _score_prefixes(bins, order, total, growth, scores, running)
            if bounded or feature["monotone"]:
                _constrain(scores, bins, order, total[0], feature["monotone"], node, growth)
            top = -1  # doubles above 0 keep their order as integers, whose maximum is vectorised
            for i in range(size - 1):
                top = max(top, score_bits[i])
            score_bits[N_CODES] = max(top, 0)
            gain, possible = scores[N_CODES] - own, possible or top >= 0
            if top >= 0 and gain > max(node["gain"], _NOISE * own):
                best_at, n_left, n_kept = at, 1, size
                node["gain"], node["feature"] = gain, columns[at]
                while score_bits[n_left - 1] != top:
                    n_left += 1
                for i in range(size):
                    orders[2, i] = order[i]
            orders[0, size] = size
    if best_at >= 0:
        numeric = not features[node["feature"]]["categorical"]
        _record_sides(histogram[best_at], orders[2, :n_kept], n_left, numeric, total, left, goes_right)
    return possible


@kernel
def _record_sides(
    bins: IntArray,
    order: IntArray,
    n_left: int,
    numeric: bool,
    total: IntArray,
    left: IntArray,
    goes_right: Flags,
) -> None:
    """A threshold goes midway between the node's rows. What else it has no row of goes the heavier way."""
    for channel in range(len(total)):
        packed = 0
        for code in order[:n_left]:
            packed += bins[code, channel]
        left[channel] = packed
    heavier, next_right = _right_is_heavier(total, left), n_left
    while not bins[order[next_right], 0]:
        next_right += 1
    below, above = order[n_left - 1], order[next_right]
    first_right = N_CODES if above == 0 else 1 if below == 0 else (below + above + 1) // 2
    for code in range(N_CODES):
        goes_right[code] = code >= first_right if numeric else heavier
    if numeric:
        goes_right[0] = order[0] != 0 if bins[0, 0] else heavier
    else:
        for i in range(len(order)):
            goes_right[order[i]] = i >= n_left


@kernel
def _right_is_heavier(total: IntArray, left: IntArray) -> bool:
    excess = 0
    for channel in range(len(total)):
        excess += (total[channel] & _HESSIAN) - 2 * (left[channel] & _HESSIAN)
    return excess > 0


@kernel
def _open(nodes: Records, open_nodes: IntArray, growth: Records, new: int) -> None:
    """Insert a node among those that can be split, which are sorted with the best last."""
    if nodes[new]["gain"] > 0:
        at = growth["n_open"]
        while at and nodes[open_nodes[at - 1]]["gain"] >= nodes[new]["gain"]:
            open_nodes[at] = open_nodes[at - 1]
            at -= 1
        open_nodes[at] = new
        growth["n_open"] += 1


@kernel
def _add_children(
    nodes: Records, sums: IntArray, features: Records, growth: Records, parent: int, waiting: IntArray
) -> None:
    """Give a node its children, and list those whose histograms must be built."""
    node, left = nodes[parent], growth["n_nodes"]
    node["left"] = left
    growth["n_nodes"] += 2
    for channel in range(sums.shape[2]):
        sums[left, 0, channel] = sums[parent, 1, channel]
        sums[left + 1, 0, channel] = sums[parent, 0, channel] - sums[parent, 1, channel]
    monotone = features[node["feature"]]["monotone"]
    middle = (_value(sums[left, 0, 0], node, growth) + _value(sums[left + 1, 0, 0], node, growth)) / 2
    smaller = left + 1 - _right_is_heavier(sums[parent, 0], sums[parent, 1])
    for side in range(2):
        child, direction = nodes[left + side], monotone * (2 * side - 1)
        child["left"] = child["sibling"] = child["tried"] = child["gain"] = 0
        child["depth"], child["key"], child["slot"] = (
            node["depth"] + 1,
            _mixed(node["key"], side),
            node["slot"],
        )
        child["low"] = middle if direction > 0 else node["low"]
        child["high"] = middle if direction < 0 else node["high"]
        if left + side == smaller or not growth["subtracts"]:
            waiting[growth["n_waiting"]] = left + side
            growth["n_waiting"] += 1
    if growth["subtracts"]:
        nodes[smaller]["sibling"], nodes[smaller]["slot"] = 2 * left + 1 - smaller, growth["n_slots"]
        growth["n_slots"] += 1


@kernel
def _choose_columns(node: Records, usable: IntArray, columns: IntArray) -> None:
    """All the tree's features, or the next few of the node's own shuffle of them."""
    shuffled, first = usable.copy(), min(int(node["tried"]), len(usable) - len(columns))
    if len(columns) < len(usable):
        for i in range(first + len(columns)):
            other = i + _mixed(int(node["key"]), -2 - i) % (len(usable) - i)
            shuffled[i], shuffled[other] = shuffled[other], shuffled[i]
    for i in range(len(columns)):
        columns[i] = shuffled[first + i]
    node["tried"] += len(columns)


@kernel
def _accept_best(open_nodes: IntArray, accepted: IntArray, growth: Records) -> None:
    growth["n_open"] -= 1
    accepted[growth["n_splits"]] = open_nodes[growth["n_open"]]
    growth["n_splits"] += 1


@kernel
def _next_best(nodes: Records, open_nodes: IntArray, accepted: IntArray, growth: Records) -> IntArray:
    """Accept the best splits while their children are known. Gives the nodes whose children to find next.

    Beside the best node are the next best, in case they are wanted: that saves passes, and changes no tree.
    """
    while growth["n_open"] and growth["n_splits"] + 1 < growth["max_leaves"]:
        left = nodes[open_nodes[growth["n_open"] - 1]]["left"]
        if not left:
            break
        _accept_best(open_nodes, accepted, growth)
        for child in range(left, left + 2):
            _open(nodes, open_nodes, growth, child)
    wanted = growth["max_leaves"] - 1 - growth["n_splits"]
    room = max((len(nodes) - 1 - growth["n_nodes"]) // 2 - wanted, 1)
    best = np.empty(min((wanted + 1) // 2, room, growth["n_open"]), np.int64)
    for rank in range(len(best)):
        best[rank] = open_nodes[growth["n_open"] - 1 - rank]
    return best


@kernel
def _next_batch(nodes: Records, open_nodes: IntArray, accepted: IntArray, growth: Records) -> IntArray:
    """Accept the best quarter of the open nodes at once. Gives those whose children are still to be found."""
    if growth["n_nodes"] > 2 * growth["n_splits"]:
        for child in range(2 * growth["batch_start"] + 1, growth["n_nodes"]):
            _open(nodes, open_nodes, growth, child)
        growth["batch_start"] = growth["n_splits"]
        for _ in range(min((growth["n_open"] + 3) // 4, growth["max_leaves"] - 1 - growth["n_splits"])):
            _accept_best(open_nodes, accepted, growth)
    return accepted[growth["n_nodes"] // 2 : growth["n_splits"]]


@kernel
def advance(
    tree: tuple[Records, Records, IntArray, Flags, IntArray, IntArray],
    room: tuple[FloatArray, FloatArray, Narrow, IntArray],
    wave: tuple[IntArray, Flags, IntArray, IntArray],
    features: Records,
    usable: IntArray,
    built: IntArray,
    kept: IntArray,
) -> tuple[int, int]:
    """Search the histograms of the last wave, accept what splits are certain, and plan the next wave.

    Gives its numbers of splits and of nodes, which are 0 when the tree is complete.
    """
    growths, nodes, sums, goes_right, open_nodes, accepted = tree
    splits, routes, waiting, columns = wave
    growth = growths[0]
    n_built, growth["n_waiting"] = growth["n_waiting"], 0
    for k in range(n_built):
        small, large = waiting[k], nodes[waiting[k]]["sibling"]
        if growth["subtracts"]:
            source, copy = built[k].ravel(), kept[nodes[small]["slot"]].ravel()
            for i in range(len(source)):
                copy[i] = source[i]
            if large:
                rest = kept[nodes[large]["slot"]].ravel()
                for i in range(len(source)):
                    rest[i] -= source[i]
        for side in range(2 if large else 1):
            at = large if side else small
            node, histogram = nodes[at], kept[nodes[at]["slot"]] if side else built[k]
            found = _find_split(histogram, columns[k], features, node, growth, sums[at], goes_right[at], room)
            if not (found or growth["subtracts"]) and node["tried"] < len(usable):
                waiting[growth["n_waiting"]] = at
                growth["n_waiting"] += 1
            elif at == 0:
                _open(nodes, open_nodes, growth, at)
    if not nodes[0]["tried"]:
        waiting[0], growth["n_waiting"] = 0, 1

    n_splits = 0
    if nodes[0]["tried"] and not growth["n_waiting"]:
        chosen = (
            _next_batch(nodes, open_nodes, accepted, growth)
            if growth["batched"]
            else _next_best(nodes, open_nodes, accepted, growth)
        )
        for at in chosen:
            if growth["n_waiting"] + 2 <= len(waiting) and not nodes[at]["left"]:
                _add_children(nodes, sums, features, growth, at, waiting)
                splits[n_splits, 0], splits[n_splits, 1] = at, nodes[at]["feature"]
                splits[n_splits, 2] = nodes[at]["left"]
                for code in range(N_CODES):
                    routes[n_splits, code] = goes_right[at, code]
                n_splits += 1
    for k in range(growth["n_waiting"]):
        _choose_columns(nodes[waiting[k]], usable, columns[k])
    return n_splits, growth["n_waiting"]
