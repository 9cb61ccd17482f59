"""The folders are the layers, and imports point down them."""

import ast
from graphlib import TopologicalSorter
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


def test_no_import_makes_a_cycle():
    """Not inside a function, nor for types alone."""
    root = Path(dbmine.__file__).parents[1]
    files = {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (root / "dbmine").rglob("*.py")
    }
    graph = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported(file)} - {module}
        for module, file in files.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= set(files)
