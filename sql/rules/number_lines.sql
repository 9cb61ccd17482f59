-- Each line with the numbers of its basket and group in place of their keys.
SELECT baskets.basket, baskets.grp, {columns}
FROM {lines} AS lines
JOIN {baskets} AS baskets ON {same_basket}
