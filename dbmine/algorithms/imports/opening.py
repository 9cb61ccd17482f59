"""Find the reader for a live object, or for a file by its content. Nothing is ever unpickled."""

import json
from pathlib import Path
from typing import Any

from dbmine.algorithms.imports.features import inexact
from dbmine.algorithms.imports.foreign import Foreign
from dbmine.algorithms.imports.readers import catboost, lightgbm, pipelines, sklearn, xgboost
from dbmine.call import Call
from dbmine.columns.types import family
from dbmine.engines.tables import Table
from dbmine.errors import Error

MAX_BYTES = 256 * 2**20
_FILES = (
    "It must be LightGBM's save_model text or dump_model JSON, XGBoost's save_model to a name that ends in "
    '.json, or CatBoost\'s save_model with format="json".'
)


def from_object(call: Call, model: Any, source: Table | None) -> Foreign:
    library, kind = type(model).__module__.partition(".")[0], type(model).__name__
    if library == "lightgbm":
        return lightgbm.from_object(model, _texts(source))
    if library == "xgboost":
        return xgboost.from_object(model)
    if library == "catboost":
        return catboost.from_object(call, model, source)
    if library != "sklearn":
        raise inexact(f"a {kind}", "Give a LightGBM, XGBoost, CatBoost or scikit-learn model, or its file.")
    if hasattr(model, "best_estimator_"):
        return from_object(call, model.best_estimator_, source)
    if kind == "Pipeline":
        return pipelines.from_object(model, from_object(call, model.steps[-1][1], None))
    return sklearn.from_object(model)


def from_file(path: Path, source: Table | None) -> Foreign:
    try:
        if not path.is_file():
            raise Error(f"there is no file {path}.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise Error(f"{path} has {size:,} bytes, and a model's file may have at most {MAX_BYTES:,}.")
        content = path.read_bytes()
    except OSError as fault:
        raise Error(f"cannot read {path}: {fault.strerror}.") from fault
    if content.startswith(b"\x80"):
        raise Error(
            f"{path} is a pickle, which can run any code and so is never opened. "
            "If you trust it, load it in Python and import the object."
        )
    if content.startswith((b"tree\n", b"tree\r\n")):
        return lightgbm.from_text(content.decode(), _texts(source))
    is_json = content.lstrip()[:1] == b"{" and content.lstrip()[1:2] != b"L"  # "{L" begins XGBoost's UBJSON
    document = json.loads(content) if is_json else {}
    if "learner" in document:
        return xgboost.from_json(document)
    if "tree_info" in document:
        return lightgbm.from_json(document, _texts(source))
    if "features_info" in document:
        return catboost.from_json(document)
    if "dbmine_format" in document:
        raise Error(f"{path} is one of dbmine's own models. Open it with load_model.")
    raise Error(f"{path} is not a model's file that can be read. {_FILES}")


def _texts(source: Table | None) -> list[str]:
    return [column for column, type in source.schema.items() if family(type) == "text"] if source else []
