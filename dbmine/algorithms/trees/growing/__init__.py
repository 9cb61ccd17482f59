"""The level-wise grower, and the arrays in which it keeps the trees."""
