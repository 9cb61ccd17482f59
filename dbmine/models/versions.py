"""A short hash that names what a model has learnt."""

import hashlib
import json
from functools import lru_cache
from typing import Any

import msgspec

_REMEMBERED = 2**16
_UNLEARNT = ("parameters", "notes", "roles", "threshold", "histogram")
"""What is said about a model, or asked of it in one call."""


def version_of(model: object) -> str:
    """Numbers count to ten digits, so that the order of a sum does not matter.

    Empty fields are left out, so that a release which adds one does not rename every stored model.
    """
    text = msgspec.json.encode(model, enc_hook=lambda array: array.tolist()).decode()
    rounded = lru_cache(_REMEMBERED)(_rounded)  # a tree's counts and positions come again and again
    fields = json.loads(text, parse_float=rounded, parse_int=rounded, object_hook=_learnt)
    del text
    return hashlib.sha256(msgspec.json.encode(fields, order="sorted")).hexdigest()[:12]


def _rounded(number: str) -> str:
    return f"{float(number) + 0.0:.10g}"


def _learnt(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value and key not in _UNLEARNT}
