"""Change points in a series."""
