"""The comment above an export, and the check of its size."""

import re
from collections.abc import Sequence

from dbmine.columns.targets import Target
from dbmine.errors import plural
from dbmine.models.plans import literals
from dbmine.outputs.export.request import Request


def finished(request: Request, text: str, notes: Sequence[str] | None) -> str:
    """The text under its header. Without `notes` it stays bare, to go inside another query."""
    text = text if notes is None else header(request, text, notes) + text
    refuse_size(request, text)
    return text


def header(request: Request, statement: str, notes: Sequence[str]) -> str:
    dialect, about, size = request.syntax, request.model.about, len(statement.encode())
    target = f" for {about.target.name}" if about.target else ""
    lines = [
        f"dbmine {about.algorithm} model{target}, trained on {plural(about.rows_used, 'row')}.",
        f"It is version {request.model.version}{_threshold(about.target)}.",
        f"Written for {dialect.title}.",
        *notes,
    ]
    if dialect.roomy and size > dialect.roomy[0]:
        lines.append(dialect.roomy[1].format(10 ** len(str(size * 4))))
    return "".join(f"-- {_harmless(line)}\n" for line in lines)


def _threshold(target: Target | None) -> str:
    if target is None or target.positive is None or (threshold := target.decision.threshold) is None:
        return ""
    return f", predicting {target.labels[target.positive]} where its probability is at least {threshold}"


def refuse_size(request: Request, statement: str) -> None:
    size = len(statement.encode())
    if size > (most := size_limit(request) or size):
        way_out = "Ask for fewer outputs, or train a smaller model"
        if request.form not in ("script", "check", "dbt_check"):
            way_out = 'Use the form "script", which makes a view in several statements'
        raise literals.refusal(request.syntax, f"it takes {size:,} bytes, and the limit is {most:,}", way_out)


def size_limit(request: Request) -> int | None:
    dialect = request.syntax
    return dialect.max_view_bytes if request.makes_view and dialect.max_view_bytes else dialect.max_bytes


def _harmless(line: str) -> str:
    """Without whatever could end a comment, or mean something to Jinja or to a client that splits scripts."""
    return re.sub(r"[^\w .,()-]", "_", line[:200])
