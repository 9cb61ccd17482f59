"""Freeze the trained tree as a plain dbt model and its parity test: python export.py [DIALECT]."""

import sys
from pathlib import Path

import dbmine

dialect = sys.argv[1] if sys.argv[1:] else "duckdb"
with dbmine.connect("penguins.duckdb", read_only=True) as db:
    tree = db.model("species_tree")
    options = {"source": "penguins", "keep": "id"}
    model = tree.export(dialect, form="dbt", **options)
    test = tree.export(dialect, form="dbt_check", view="exported_scores", **options)
    Path("models/exported_scores.sql").write_text(model + "\n", encoding="utf-8")
    Path("tests/export_agrees.sql").write_text(test + "\n", encoding="utf-8")
