"""The user's X, read once: to numbers, and those to units."""
