"""Pictures of models and results, as one HTML page that needs no network."""

from typing import Annotated, Any

from dbmine.call import Call
from dbmine.declare import Option, Path, StoredModel, action


@action
def report(
    call: Call,
    model: StoredModel,
    path: Path,
    source: Annotated[Any, Option("Rows to measure the model on.", opens="source")] = None,
) -> str:
    """Draw a model as one self-contained HTML page."""
    from dbmine.files import write_text
    from dbmine.outputs.report.model_page import model_page

    write_text(call.engine.files.writable(path), model_page(call, model, source))
    return f"Wrote {path}."
