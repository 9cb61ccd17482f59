"""What a source's text means: a query, a file or a table. Only the text decides."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from dbmine.engines.fragments import Sql, literal, name, sql
from dbmine.errors import Error

_QUERY = re.compile(r"\s*(--|/\*|\(|(select|with|from|values|table|pivot|unpivot)[\s(*'\"])", re.I)
_READER = re.compile(r"\s*read_\w+\s*\(.*\)\s*", re.I | re.S)
_PART = r'"(?:[^"]|"")+"|[^."]+'
_FORMATS = {
    **dict.fromkeys(["csv", "tsv", "txt"], "csv"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "workbook"),
    "arff": "arff",
}


@dataclass(frozen=True)
class Reference:
    kind: Literal["query", "file", "table"]
    text: str

    @property
    def label(self) -> str:
        return "the query" if self.kind == "query" else self.text

    @property
    def parts(self) -> list[str]:
        """A table's name, split at the dots that are outside double quotes."""
        if not re.fullmatch(rf"({_PART})(\.({_PART}))*", self.text):
            return [self.text]
        parts: list[str] = re.findall(_PART, self.text)
        return [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in parts]

    @property
    def format(self) -> str:
        """A file's format by its ending: csv, parquet, json, workbook or arff. A folder holds Parquet."""
        return "parquet" if os.path.isdir(self.text) else _FORMATS.get(ending_of(self.text), "csv")


def parse(source: str | os.PathLike[str]) -> Reference:
    text = os.fspath(source)
    if not text.strip():
        raise Error("the source is empty text. Give a table, a file or a query.")
    if isinstance(source, os.PathLike) or is_data_file(text):
        return Reference("file", text)
    if _READER.fullmatch(text):
        return Reference("query", f"FROM {text}")
    if _QUERY.match(text):
        return Reference("query", text.rstrip("; \t\r\n"))
    # sales.data could be a table too, so an unknown ending needs a file that is there.
    is_path = "/" in text and ("*" in text or os.path.exists(os.path.expanduser(text)))
    is_file = ending_of(text) in _FORMATS or is_path or ("." in text and os.path.isfile(text))
    return Reference("file" if is_file else "table", text)


def is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and parse(source).kind == "file"


def is_data_file(path: str) -> bool:
    return ending_of(path) in _FORMATS and os.path.isfile(path)


def ending_of(path: str) -> str:
    """In lower case, and before any ending of compression."""
    found = re.fullmatch(r".+\.(\w+)", re.sub(r"(?i)\.(gz|zst)$", "", path), re.S)
    return found[1].lower() if found else ""


def unglobbed(path: str) -> str:
    """The glob that names only this file."""
    return re.sub(r"[*?[]", r"[\g<0>]", path)


def duckdb_from(reference: Reference) -> Sql:
    """A table or a query as it follows FROM in DuckDB."""
    if reference.kind == "table":
        return name(*reference.parts)
    # query() accepts a single SELECT and nothing else, and the text cannot break out of it.
    return sql("query({text})", text=literal(reference.text))
