"""From trees over codes to the trees that are stored, over the terms' own values."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from dbmine.algorithms.ensembles.encoding import Coded
from dbmine.algorithms.ensembles.grower import GrownTree
from dbmine.algorithms.ensembles.terms import Term
from dbmine.backends.gradients import Binned, Flags, FloatArray
from dbmine.columns.types import Value
from dbmine.models.trees.tree import Splits, Tree


def stored_trees(
    grown: Sequence[GrownTree], coded: Sequence[Coded], unit: float
) -> tuple[tuple[Term, ...], tuple[Tree, ...]]:
    """The terms that some split uses, and the trees with their values in whole `unit`s."""
    used = np.unique(np.concatenate([tree.coded.feature for tree in grown])).tolist()
    places = dict(zip(used, range(len(used)), strict=True))
    thresholds = [
        each.feature.cuts.tolist() if isinstance(each.feature, Binned) else [*range(1, each.n_bins - 1)]
        for each in coded
    ]

    def stored(tree: GrownTree) -> Tree:
        order = np.argsort(tree.coded.parent)
        nodes, features = tree.coded.parent[order], tree.coded.feature[order].tolist()
        goes_right = tree.coded.goes_right[order]
        n_left = (~goes_right[:, 1:]).sum(axis=1).tolist()
        categorical = [coded[feature].term.kind == "category" for feature in features]
        sides = [
            _by_category(coded[feature].categories, goes_right[k])
            if categorical[k]
            else _by_threshold(thresholds[feature], n_left[k])
            for k, feature in enumerate(features)
        ]
        splits = Splits(
            node=tuple(nodes.tolist()),
            feature=tuple(places[feature] for feature in features),
            categorical=tuple(categorical),
            n_keys=tuple(len(keys) for keys, _ in sides),
            missing=tuple(goes_right[:, 0].astype(int).tolist()),
            keys=tuple(chain.from_iterable(keys for keys, _ in sides)),
            branches=tuple(chain.from_iterable(branches for _, branches in sides)),
        )
        gain = np.zeros(len(tree.cover))
        gain[tree.coded.parent] = tree.gain
        values = np.rint(tree.coded.values / unit).ravel() + 0.0
        parents = (-1, *tree.coded.parent.repeat(2).tolist())
        return Tree(parents, _four_digits(tree.cover), tuple(values.tolist()), splits, _four_digits(gain))

    return tuple(coded[at].term for at in used), tuple(map(stored, grown))


def _by_threshold(thresholds: Sequence[Value], n_left: int) -> tuple[Sequence[Value], Sequence[int]]:
    """If the values all go one way, the split only parts them from the missing ones."""
    return ((thresholds[n_left - 1],), (0, 1)) if 0 < n_left <= len(thresholds) else ((), (int(n_left == 0),))


def _by_category(categories: Sequence[Value], goes_right: Flags) -> tuple[Sequence[Value], Sequence[int]]:
    """Only those are listed that do not go the way of any other."""
    *sides, other = goes_right[1 : len(categories) + 2].tolist()
    listed = [category for category, side in zip(categories, sides, strict=True) if side != other]
    return listed, [*[1 - other] * len(listed), int(other)]


def _four_digits(values: FloatArray) -> tuple[float, ...]:
    """At least four, which keeps the stored model short."""
    shift = 10.0 ** np.clip(3 - np.floor(np.log10(np.maximum(values, 1e-300))), 0, 20)
    return tuple((np.rint(values * shift) / shift).tolist())
