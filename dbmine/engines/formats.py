"""How a column of a file is written. A model stores this, to read the files that it scores alike."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["text", "number", "date", "time", "boolean"]


@dataclass(frozen=True)
class Format:
    kind: Kind
    type: str
    convention: str = ""
    """Which of the rival readings holds, if the values or an option showed it.

    For numbers, the decimal mark. For dates, "dmy", "mdy" or "ymd". For text, whether to "ignore" or "keep"
    letter case; text without a convention is taken exactly as it is written.
    """
    thousands: str = ""
    unit: str = ""
    pattern: str = ""
    """A date's, in the codes of strptime."""
    missing: tuple[str, ...] = ()
    """The cells that stand for NULL, beside the usual markers."""
    spellings: tuple[str, ...] = ()
    """The categories of a text column, each in the spelling that its variants are given."""


VERBATIM = Format("text", "VARCHAR")
