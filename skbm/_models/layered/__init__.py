"""A visible and a hidden visible, with no edge inside either."""
