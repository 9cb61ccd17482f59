"""Outliers, in a table or in time."""
