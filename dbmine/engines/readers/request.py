"""What a call asks of the reader of a file."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from dbmine.declare import ReadOptions
from dbmine.engines.formats import Format


@dataclass(frozen=True)
class Request:
    options: ReadOptions = field(default_factory=ReadOptions)
    known: Mapping[str, Format] = field(default_factory=dict)
    """How columns of these names were read before: by a model, or in the call's other file."""
    scoring: bool = False
    """The known columns are read as they were in training, and the others only pass through."""
    used: tuple[str, ...] = ()
    """In scoring, other columns that the call may use, in lower case."""
    untyped: bool = False
    """The columns that only pass through need no types."""
    required: tuple[str, ...] = ()
    """The known columns that are of no use as text."""
    baskets: bool = False
    """Whether the function can take each line as a list of items."""
    item: str | None = None
    """The column of items, in which 101,205 is two of them."""
    time: str | None = None
    """The column of times, which must not be left as text for one odd cell."""
    rows: Literal["stored", "lazy", "none"] = "stored"
    """Where the rows are wanted: in a scratch table, left in the file if it allows, or not at all."""

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(str(marker).strip() for marker in self.options.get("missing_values") or ())


def setting(option: str, value: object) -> str:
    """A reading option as a message shows it."""
    lone = value[0] if isinstance(value, list) and len(value) == 1 and "," not in value[0] else value
    typed = lone if isinstance(lone, str) else json.dumps(lone, ensure_ascii=False)
    flag = f"--{option.replace('_', '-')} {shlex.quote(typed)}"
    if isinstance(value, bool):
        flag = f"--{'' if value else 'no-'}{option}"
    return f"read={{{option!r}: {value!r}}} ({flag} in the shell)"
