"""The one way in for files. `cells/` turns a file into cells of text, and `values/` gives them types."""
