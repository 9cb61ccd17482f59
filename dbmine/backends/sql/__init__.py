"""Passes as aggregations that the engine runs: the reference, on every engine."""

from dbmine.backends.interface import Backend


class SqlBackend(Backend):
    """The rows stay in the engine, and only aggregates come back."""
