"""Passes as kernels over encoded rows that Python holds."""

from dbmine.backends.interface import Backend


class MemoryBackend(Backend):
    """The engine encodes the rows, and they are fetched once."""
