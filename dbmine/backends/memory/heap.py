"""Give freed memory back to the system.

glibc keeps what is freed between blocks that are still in use. A job that makes many arrays of some MB,
while it keeps a few, would thus seem to hold several times what it does.
"""

import ctypes
import sys

_MANY = 250_000


def return_freed_memory(n_items: int) -> None:
    """After work on so many rows or nodes. What fewer leave is not worth taking from the system again."""
    if (
        n_items >= _MANY
        and sys.platform == "linux"
        and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None))
    ):
        trim(0)
