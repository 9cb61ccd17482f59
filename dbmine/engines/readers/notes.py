"""Say what was chosen in reading a file, in a line for each kind of choice."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from dbmine.engines.readers.request import setting
from dbmine.engines.readers.values.choice import described
from dbmine.engines.readers.values.conversion import Converted
from dbmine.errors import plural, quoted

_MOST_NAMED = 5


def column_notes(columns: Iterable[Converted], label: str) -> Iterator[str]:
    readings, markers, respelt, doubts = defaultdict(list), defaultdict(dict), {}, []  # type: ignore[var-annotated]
    for column in columns:
        if reading := described(column.format):
            readings[reading].append(column.name)
        for marker, count in column.missing.items():
            markers[marker][column.name] = count
        changes = column.text.changes.items() if column.text else ()
        if change := next((pair for pair in changes if pair[1] is not None), None):
            respelt[column.name] = change
        doubts += filter(None, [column.doubt, column.stray])
    for reading, names in readings.items():
        yield f"In {label}, read as {reading}: {quoted(names, _MOST_NAMED)}."
    for marker, counts in sorted(markers.items()):
        shown = f'"{marker}" is' if marker else "spaces alone are"
        cells = plural(sum(counts.values()), "cell")
        yield f"In {label}, {shown} read as missing, in {cells} of {quoted(counts, _MOST_NAMED)}."
    if respelt:
        variant, spelling = next(iter(respelt.values()))
        yield (
            f'In {label}, spellings such as "{variant}" and "{spelling}" are read as one, in '
            f"{quoted(respelt, _MOST_NAMED)}. To tell them apart, give {setting('letter_case', 'keep')}."
        )
    yield from (f"In {label}, a column is left as text: {doubt}" for doubt in doubts)
