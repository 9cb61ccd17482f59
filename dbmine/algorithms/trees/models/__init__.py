"""A single trained tree as a model: its diagnostics, tables and printout."""
