"""A frame that follows a known linear regression."""

import numpy as np
import pandas as pd


def regression(n, seed=0, bend=lambda x: x):
    rng = np.random.default_rng(seed)
    x2, g = rng.normal(size=n), rng.choice(list("abc"), n)
    x1 = bend(0.5 * x2 + 0.75**0.5 * rng.normal(size=n))
    y = 1 + x1 + 0.5 * x2 + (g == "a") + rng.normal(size=n)
    return pd.DataFrame({"x1": x1, "x2": x2, "g": g, "y": y})
