"""The one exception that dbmine raises, and the wording that messages share."""

from collections.abc import Iterable


class Error(Exception):
    """A fault in a call. The message gives the input, the fault and the way out."""


def quoted(names: Iterable[object], most: int = 12) -> str:
    """List names for a message, shortened when there are many."""
    shown = [f'"{name}"' for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def nearest(wanted: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the likely one, or else the choices."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    if close := get_close_matches(wanted.lower(), by_lower, n=1):
        return f'The nearest is "{by_lower[close[0]]}".'
    return f"There are: {quoted(by_lower.values())}." if by_lower else "There are none."


def plural(count: int, noun: str, many: str | None = None) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def percent(share: float) -> str:
    """To a tenth of a percent, and to two digits below 1%, so that a rare outcome does not read as none."""
    return f"{share:.1%}" if share >= 0.01 or not share else f"{100 * share:.2g}%"
