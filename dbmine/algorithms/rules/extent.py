"""How much to find: the support that was given or is chosen, `top_k`, and what to say of an overflow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dbmine.algorithms.rules.limits import MAX_RESULTS
from dbmine.algorithms.rules.thresholds import Limit, Quota, Threshold, counts_for
from dbmine.arrays import Ints
from dbmine.call import Call
from dbmine.errors import Error, plural

Kind: TypeAlias = Literal["all", "closed", "maximal"]
T = TypeVar("T")

USEFUL = 1_000
"""With no support given, one is chosen that keeps about this many patterns of two or more items."""
_USEFUL_IN_ALL_GROUPS = 100_000
_WITH_TIES = 5
"""Ties may make that this many times larger. More of them are all left out."""
ANY_SIZE = 1 << 30


def advice(*ways: str) -> str:
    """Ways out of an overflow, as a sentence."""
    text = f"{', '.join(filter(None, ways))}, or raise max_results."
    return text[0].upper() + text[1:]


def tighten(option: str, value: float | None) -> str:
    """Advice on an option that sets a greatest size, whether or not it has been given."""
    return f"set {option}" if value is None else f"lower {option} from {value}" if value > 1 else ""


class Nouns(NamedTuple):
    """What notes call things."""

    function: str
    pattern: str
    basket: str


Search: TypeAlias = Callable[[Ints, Quota | None], tuple[T, Threshold, Ints]]
"""From each group's greatest size and a quota to the result, the last threshold, and each row's group."""


@dataclass(frozen=True)
class Extent:
    """The options that say how much is wanted, which itemsets and sequences share."""

    min_support: float | None
    min_count: int | None
    max_size: int | None
    kind: Kind
    top_k: int | None
    max_results: int

    def __post_init__(self) -> None:
        if self.min_support is not None and self.min_count is not None:
            raise Error("min_support and min_count are two ways to say the same. Give only one.")

    @property
    def support_given(self) -> bool:
        return self.min_support is not None or self.min_count is not None

    @property
    def ranked(self) -> bool:
        """Whether `top_k` sets the support. What is maximal depends on the support, so there it cannot."""
        return self.top_k is not None and self.kind != "maximal"

    @property
    def most_searched(self) -> int:
        """What is only a means to the result is not held to a lowered `max_results`."""
        return max(self.max_results, MAX_RESULTS)

    @property
    def more_support(self) -> str:
        option = "min_count" if self.min_count is not None else "min_support"
        return f"{'raise' if self.support_given else 'set'} {option}"

    @property
    def item_limit(self) -> Limit:
        way_out = "Check that item names the right column, or raise min_support or min_count."
        return Limit(self.most_searched, "items that may be frequent", way_out)

    def floors(self, baskets: Ints) -> Ints:
        """The least count that each group could be mined at."""
        if self.min_support is not None:
            return counts_for(self.min_support, baskets)
        if self.min_count is not None or self.ranked:
            return np.full(len(baskets), self.min_count or 1)
        return np.minimum(baskets, 2)

    def search(self, call: Call, search: Search[T], baskets: Ints, nouns: Nouns, *, folds: bool) -> T:
        """Search at the support that was given, that `top_k` implies, or else at one that is chosen."""
        max_size = np.full(len(baskets), min(self.max_size or ANY_SIZE, ANY_SIZE))
        if self.top_k is not None and self.ranked:
            found, groups = self._search_top(search, max_size, self.top_k)
        elif self.support_given:
            found, _, groups = search(max_size, None)
        else:
            found, groups = self._search_useful(call, search, max_size, baskets, nouns, folds)
        if not len(groups):
            call.note(f"No {nouns.pattern} qualifies. Lower min_support or min_count to find some.")
        return found

    def _search_top(self, search: Search[T], max_size: Ints, top_k: int) -> tuple[T, Ints]:
        """Let the threshold rise with the commonest patterns. Too few may be closed; then allow more."""
        quota = Quota(top_k, ties=self.kind != "all")
        while True:
            found, threshold, groups = search(max_size, quota)
            if (np.bincount(groups, minlength=len(max_size)) >= top_k)[threshold.filled].all():
                return found, groups
            quota = replace(quota, patterns=4 * quota.patterns)

    def _search_useful(
        self, call: Call, search: Search[T], max_size: Ints, baskets: Ints, nouns: Nouns, folds: bool
    ) -> tuple[T, Ints]:
        """Choose the support. Where ties leave next to nothing between too few and too many, take pairs.

        A search that `folds` ties into few closed patterns can simply take more of them.
        """
        share = max(MAX_RESULTS // (2 * len(baskets)), 1)
        useful = min(int(np.clip(_USEFUL_IN_ALL_GROUPS // len(baskets), 20, USEFUL)), share)
        ceiling, given = np.full(len(baskets), min(_WITH_TIES * useful, share)), max_size.copy()
        for size in (2, 1, None):
            found, threshold, groups = search(max_size, Quota(useful, from_size=2, ceiling=ceiling))
            starved = (threshold.min_count > self.floors(baskets)) & (50 * threshold.kept < useful)
            if size is None or not starved.any():
                break
            ceiling[starved] = share
            if not folds or size == 1:
                max_size[starved] = np.minimum(max_size[starved], size)
        call.note(
            f"No support was given, so {_chosen(threshold.min_count, baskets, nouns)}. That keeps up to "
            f"about {useful:,} {nouns.pattern}s of two or more items. "
            "Set min_support or min_count to choose another."
        )
        if (cut := max_size < given).any():
            where = f" in {plural(int(cut.sum()), 'group')}" if len(baskets) > 1 else ""
            call.note(
                f"So many items always go together that {nouns.pattern}s{where} stop at "
                f'{plural(int(max_size[cut].max()), "item")}. With kind "closed", {nouns.function} lists '
                "each such set once."
            )
        return found, groups


def _chosen(min_count: Ints, baskets: Ints, nouns: Nouns) -> str:
    support = min_count / baskets
    if len(baskets) > 1:
        return f"each group has its own, from {support.min():.3g} to {support.max():.3g}"
    return (
        f"min_count is {min_count[0]:,} of {plural(int(baskets[0]), nouns.basket)} (support {support[0]:.3g})"
    )
