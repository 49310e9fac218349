"""Units that are 0 or 1."""

import numpy as np
from scipy.special import expit


class Binary:
    count: np.ndarray | float = 2

    def __init__(self, columns: np.ndarray, units: np.ndarray) -> None:
        self.columns = columns
        self.units = units

    def energy(self, values: np.ndarray) -> np.ndarray:
        return np.zeros_like(values)

    def cumulant(self, fields: np.ndarray) -> np.ndarray:
        return np.maximum(fields, 0) + np.log1p(np.exp(-abs(fields)))  # logaddexp is not vectorised

    def mean(self, fields: np.ndarray) -> np.ndarray:
        return expit(fields)

    def mode(self, means: np.ndarray) -> np.ndarray:
        return means > 0.5

    def draw(self, fields: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.random(fields.shape) < expit(fields)

    def fields_at(self, means: np.ndarray) -> np.ndarray:
        means = means.clip(1e-7, 1 - 1e-7)
        return np.log(means / (1 - means))

    def fields_for(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return self.fields_at((totals + 0.5) / (counts + 1))
