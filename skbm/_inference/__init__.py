"""``Network``: inference on given weights, and the results that it returns."""
