"""The folders are the layers, and imports point down them."""

import ast
from pathlib import Path

import pytest

import dbmine

LAYERS = ["engines", "columns", "backends", "models", "algorithms", "outputs", "interfaces"]


def imported(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_no_layer_imports_one_above_it(layer):
    above = tuple(f"dbmine.{name}" for name in [*LAYERS[LAYERS.index(layer) + 1 :], "database"])
    files = list((Path(dbmine.__file__).parent / layer).rglob("*.py"))
    assert files
    assert [(file.name, name) for file in files for name in imported(file) if name.startswith(above)] == []
