"""A reader for each library. None imports its library to read a file."""
