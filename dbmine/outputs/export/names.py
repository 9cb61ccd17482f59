"""The tables and views that an export names, as its engine or dbt reads them."""

import re
from collections.abc import Sequence

from dbmine.engines import sources
from dbmine.errors import Error
from dbmine.models.plans import literals
from dbmine.models.plans.dialects import DUCKDB, Dialect
from dbmine.outputs.export.request import Request

_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|\[((?:[^]]|]])+)]|([^."`\[]+)|(?<=\.)(?=\.)')


def source_table(request: Request) -> str:
    """The source as it follows FROM. A query is the user's own SQL, in the dialect of the export."""
    dialect, source = request.syntax, request.source_name
    reference = sources.parse(source)
    if reference.kind != "table" and dialect is DUCKDB:
        return request.file_rows or sources.duckdb_from(reference).text
    if reference.kind == "query":
        return f"(\n{reference.text}\n)"
    if reference.kind == "file" and re.search(r"[/\\*]|\.(csv|tsv|parquet|xlsx)(\.gz)?$", source):
        raise Error(f"{dialect.title} cannot read the file {source}. Give the table's name there as source.")
    return qualified(dialect, _name_parts(dialect, source))


def view_parts(request: Request) -> list[str]:
    dialect, most = request.syntax, request.syntax.max_view_parts
    if request.view is not None:
        if len(parts := _name_parts(dialect, request.view)) > most:
            raise Error(
                f"a view's name has at most {most} parts in {dialect.title}. Shorten {request.view!r}."
            )
        return parts
    if sources.parse(request.source_name).kind != "table":
        raise Error("the source is not a table, so the view needs a name. Give one as view.")
    *schema, table = _name_parts(dialect, request.source_name)[-most:]
    return [*(schema if any(schema) else ()), table + literals.folded(dialect, "_scored")]


def qualified(dialect: Dialect, parts: Sequence[str]) -> str:
    """An empty part is the default schema, as in shop..orders."""
    if dialect.name == "bigquery":  # `project.dataset.table` is one quoted path there
        parts = ".".join(parts).split(".")
    return ".".join(
        "" if not part and dialect.default_schema else literals.quote(dialect, part) for part in parts
    )


def dbt_reference(source: str) -> str:
    """The Jinja call that gives a source's relation."""
    if not (found := re.fullmatch(r"([\w-]+)(?:\.([\w-]+))?", source)):
        raise Error(f'source must name a dbt model or seed, or be "source_name.table", not {source!r}.')
    return f"source('{found[1]}', '{found[2]}')" if found[2] else f"ref('{found[1]}')"


def without_jinja(text: str) -> str:
    """Text that dbt renders as itself."""
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)


def _name_parts(dialect: Dialect, name: str) -> list[str]:
    """As the engine would read them: a quoted part exactly, and a plain one in the engine's own case."""
    parts = list(_NAME_PART.finditer(name))
    if ".".join(part[0] for part in parts) != name or not parts:
        return [name]
    return [
        literals.folded(dialect, part[4])
        if part[4]
        else part[2] or (part[3] or "").replace("]]", "]") or (part[1] or "").replace('""', '"')
        for part in parts
    ]
