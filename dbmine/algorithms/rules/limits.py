"""Limits that the declarations and the miners share."""

MAX_RESULTS = 5_000_000
