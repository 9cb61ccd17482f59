"""From a source and the options that `itemsets` and `association_rules` share to frequent itemsets."""

from dataclasses import dataclass, replace

import numpy as np

from dbmine.algorithms.rules.apriori import Apriori
from dbmine.algorithms.rules.baskets import Baskets, Groups, Layout, read_baskets, read_groups
from dbmine.algorithms.rules.bitmaps import Coded, condition_bitmaps, item_bitmaps
from dbmine.algorithms.rules.coding import Codes, code_items, support_counter
from dbmine.algorithms.rules.condense import Itemsets, read_itemsets
from dbmine.algorithms.rules.extent import Nouns, advice, tighten
from dbmine.algorithms.rules.intervals import Condition, Conditions, nesting
from dbmine.algorithms.rules.lattice import Lattice
from dbmine.algorithms.rules.layouts import Products, product_columns, split_cells, whole_rows
from dbmine.algorithms.rules.request import Request
from dbmine.algorithms.rules.taxonomy import Taxonomy
from dbmine.algorithms.rules.thresholds import Limit, Quota, Threshold
from dbmine.arrays import Ints
from dbmine.call import Call
from dbmine.columns.preparation import prepare
from dbmine.engines.fragments import name
from dbmine.errors import Error


@dataclass(frozen=True)
class Prepared:
    """A source, ready to count."""

    groups: Groups
    coded: Coded
    conditions: list[Condition] | None = None
    """On a table, what each label means."""

    @property
    def spellings(self) -> list[str]:
        return self.coded.spellings if self.conditions is None else [each.text for each in self.conditions]


@dataclass(frozen=True)
class Mined:
    prepared: Prepared
    lattice: Lattice
    itemsets: list[Itemsets]
    """By size, from the smallest that there is."""

    @property
    def groups(self) -> Ints:
        """The group of each itemset."""
        firsts = [np.empty(0, dtype=int), *(each.items[:, 0] for each in self.itemsets)]
        return self.lattice.items.group.take(np.concatenate(firsts))


def mine(call: Call, request: Request, *, for_rules: bool = False) -> Mined:
    """Find the itemsets asked for. Rules need the count of every subset, so nothing is folded for them."""
    prepared = _prepare(call, request)
    (items, _, counter), sizes = prepared.coded, prepared.groups.baskets
    limit, condensed = itemset_limit(request, for_rules), request.kind != "all"
    fold = condensed and not for_rules

    def search(max_size: Ints, quota: Quota | None) -> tuple[Mined, Threshold, Ints]:
        threshold = Threshold(request.floors(sizes), max_size + condensed, quota)
        with call.progress("counting") as step:
            lattice = Apriori(counter, threshold, limit, step, fold).search(items, sizes)
        mined = Mined(prepared, lattice, read_itemsets(lattice, threshold, request.kind, max_size))
        return mined, threshold, mined.groups

    return request.search(call, search, sizes, Nouns("itemsets", "itemset", "basket"), folds=fold)


def itemset_limit(request: Request, for_rules: bool = False) -> Limit:
    plain = request.kind == "all" and not for_rules
    exact = plain and request.support_given and not request.ranked
    ways = advice(
        request.more_support,
        tighten("max_size", request.max_size),
        "name fewer features" if request.on_table else "",
        'set kind to "closed" or "maximal"' if plain else "",
    )
    return Limit(request.max_results if exact else request.most_searched, "frequent itemsets", ways)


def _prepare(call: Call, request: Request) -> Prepared:
    if not request.on_table:
        return _prepare_baskets(call, request, split_cells(call, request.layout, request.separator))
    source, unused = request.source, [*request.groups, *request.source.find_all(request.exclude)]
    columns = source.find_all(request.features) or [c for c in source.schema if c not in unused]
    needed = [*columns, *unused, *source.find_all(request.categorical)]
    source = call.engine.pin(source, needed if request.features else None)
    products = product_columns(call, source, columns, source.find_all(request.categorical))
    if not products and not request.names_columns and (layout := whole_rows(call, source, request.groups)):
        return _prepare_baskets(call, request, layout)
    if not products and not request.names_columns:
        call.note(
            "Each row is taken as a basket of its columns' values. If a row is one item of a basket, "
            "name those two columns in basket and item."
        )
    return _prepare_table(call, replace(request, source=source), products or Products([], []))


def _prepare_baskets(call: Call, request: Request, layout: Layout) -> Prepared:
    engine, type = call.engine, request.item_type
    taxonomy = None if request.taxonomy is None else Taxonomy.read(engine, request.taxonomy, type)
    baskets = read_baskets(call, layout, type)
    floors, limit = request.floors(baskets.groups.baskets), request.item_limit
    if taxonomy is None:
        coded = item_bitmaps(call, baskets, int(floors[0]))
        return Prepared(
            baskets.groups, coded or _coded(call, baskets, code_items(engine, baskets, floors, limit))
        )
    codes = code_items(engine, baskets, floors, limit, lambda items: taxonomy.members(call, items))
    items = replace(codes.items, hierarchy=taxonomy.hierarchy(codes.spellings))
    return Prepared(baskets.groups, _coded(call, baskets, replace(codes, items=items)))


def _coded(call: Call, baskets: Baskets, codes: Codes, few_items: bool = False) -> Coded:
    return Coded(codes.items, codes.spellings, support_counter(call, baskets, codes, few_items=few_items))


def _prepare_table(call: Call, request: Request, products: Products) -> Prepared:
    exclude = request.exclude if request.features else [*(request.exclude or ()), *products.keys]
    options = {"features": request.features, "exclude": exclude, "categorical": request.categorical}
    training = prepare(call, request.source, options, {f"g{at}": g for at, g in enumerate(request.groups)})
    if not training.features:
        raise Error(
            f"{request.source.label} has no column to mine. Name some in features, or give basket and item."
        )
    groups = Groups(np.array([training.count]), [], training.count)
    if training.carried:
        groups = read_groups(call.engine, training.rows, [*map(name, training.carried)])
    floors = request.floors(groups.baskets)
    least = int(floors.min())
    table = Conditions(training, groups, set(products.columns), least, request.bins, request.max_support)
    if not (coded := condition_bitmaps(call, table, least)):
        baskets = table.baskets()
        codes = code_items(call.engine, baskets, floors, request.item_limit, lambda _: table.members())
        coded = _coded(call, baskets, codes, few_items=bool(codes.spellings))
    conditions = table.named(coded.spellings)
    items = replace(coded.items, hierarchy=nesting(conditions))
    return Prepared(groups, coded._replace(items=items), conditions)
