"""Where the counting happens. `execution` and the job choose, and never the number of cores."""

from dbmine.backends.interface import Backend
from dbmine.backends.memory import MemoryBackend
from dbmine.backends.sql import SqlBackend
from dbmine.call import Call


def choose_backend(call: Call, memory_suits: bool) -> Backend:
    """The backend that `execution` names. Under "auto", memory if it suits the job and its size."""
    in_memory = memory_suits if call.execution == "auto" else call.execution == "memory"
    return MemoryBackend(call.engine) if in_memory else SqlBackend(call.engine)
