"""Finding bins, mapping values to them, and storing the result."""
