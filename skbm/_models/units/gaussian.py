"""Real units of energy precision * v**2 / 2, for columns that were standardised."""

import numpy as np


class Gaussian:
    count: np.ndarray | float = np.inf

    def __init__(self, columns: np.ndarray, units: np.ndarray, precisions: np.ndarray) -> None:
        self.columns = columns
        self.units = units
        self.precisions = precisions

    def energy(self, values: np.ndarray) -> np.ndarray:
        return self.precisions * values**2 / 2

    def cumulant(self, fields: np.ndarray) -> np.ndarray:
        return (fields**2 / self.precisions + np.log(2 * np.pi / self.precisions)) / 2

    def mean(self, fields: np.ndarray) -> np.ndarray:
        return fields / self.precisions

    def mode(self, means: np.ndarray) -> np.ndarray:
        return means

    def draw(self, fields: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(self.mean(fields), self.precisions**-0.5)

    def fields_at(self, means: np.ndarray) -> np.ndarray:
        return means * self.precisions

    def fields_for(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.zeros_like(totals)  # standardising took the mean away
