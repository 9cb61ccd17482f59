"""What a function may use while it runs: the engine, notes, a progress bar and the catalog."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from dbmine.engines.base import Engine
    from dbmine.engines.tables import Table

Execution: TypeAlias = Literal["auto", "sql", "memory"]


class Host(Protocol):
    """What a call may ask of its maker. Models and their catalog belong to higher layers, hence `Any`."""

    execution: Execution
    notes: list[str]
    """Those of the last call."""
    prints: bool
    """Results leave as text."""
    cursors: DuckDBPyConnection

    @property
    def catalog(self) -> Any: ...

    def supervised(self, algorithm: str) -> Any: ...

    def arguments(self, call: Call, function: Any, given: Mapping[str, Any]) -> dict[str, Any]: ...

    def train(self, engine: Engine, algorithm: str, source: Table, options: Mapping[str, Any]) -> Any: ...


@dataclass
class Call:
    session: Host
    engine: Engine
    function: str
    parameters: dict[str, Any] = field(default_factory=dict)
    """Every option as JSON can hold it, defaults included."""
    notes: list[str] = field(default_factory=list)

    @property
    def execution(self) -> Execution:
        """Where the counting happens."""
        return self.session.execution

    @property
    def streams(self) -> bool:
        """Whether rows may pass through Python in batches, as they do for matrix products."""
        return self.engine.in_process and self.execution != "sql"

    def note(self, text: str) -> None:
        """Tell the user of something that was chosen or set aside."""
        if text not in self.notes:
            self.notes.append(text)

    @contextmanager
    def progress(self, label: str, total: int | None = None) -> Iterator[Callable[..., object]]:
        """Give a function to call after each step, or with a number of steps and a text to show.

        A bar shows after a second, if someone is watching.
        """
        if not (getattr(sys.stderr, "isatty", bool)() or "ipykernel" in sys.modules):
            yield lambda *_: None
            return
        from tqdm import tqdm

        with tqdm(desc=f"{self.function}: {label}", total=total, delay=1, leave=False, unit="") as bar:

            def advance(steps: int = 1, status: str = "") -> None:
                bar.set_postfix_str(status, refresh=False)
                bar.update(steps)

            yield advance

    def options_for(self, algorithm: str, source: Table, options: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments that a supervised trainer would receive."""
        function = self.session.supervised(algorithm)
        return self.session.arguments(replace(self), function, {**options, "source": source})

    def train(self, algorithm: str, source: Table, options: Mapping[str, Any]) -> Any:
        """Run a trainer within this call, storing nothing and keeping its notes to the model."""
        return self.session.train(self.engine, algorithm, source, options)
