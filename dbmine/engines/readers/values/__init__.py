"""From columns of text to typed columns. Python proposes a format from examples, and SQL checks each cell."""
