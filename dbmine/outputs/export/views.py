"""The statement that makes a view, and what an engine allows in one."""

from collections.abc import Iterable, Sequence
from itertools import count

from dbmine.models.plans import literals
from dbmine.models.plans.dialects import Dialect
from dbmine.outputs.export.names import qualified


def create_view(dialect: Dialect, parts: Sequence[str], query: str) -> str:
    refuse_long_names(dialect, parts[-1:], "Give a shorter one as view")
    name = qualified(dialect, parts)
    statement = f"{dialect.view.format(name)}\n{query}"
    if dialect.reshaped_view is None:
        return statement
    tag = next(tag for at in count() if (tag := f"_dm{at or ''}") and f"${tag}" not in statement)
    return dialect.reshaped_view.format(
        statement=statement, name=name, text=literals.string(dialect, name), tag=tag
    )


def refuse_long_names(dialect: Dialect, names: Iterable[str], way_out: str) -> None:
    """A query may give a longer name than a view or a table can keep."""
    for name in names:
        if len(name) > (most := dialect.max_stored_name or len(name)):
            reason = f"a view keeps names of up to {most} characters, and {name!r} is longer"
            raise literals.refusal(dialect, reason, way_out)
