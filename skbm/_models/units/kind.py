"""What a kind of visible unit supplies."""

from typing import Protocol

import numpy as np


class UnitKind(Protocol):
    """Some columns of one kind. Given fields f, p(v) = exp(f'v - energy(v) - cumulant(f)).

    Arrays have a row per case, and hold the kind's own ``units`` alone. ``_kernels/units.pyx``
    has the matching draws.
    """

    columns: np.ndarray
    units: np.ndarray
    count: np.ndarray | float  # of the values that each column can take

    def energy(self, values: np.ndarray) -> np.ndarray:
        """Each unit's own energy."""

    def cumulant(self, fields: np.ndarray) -> np.ndarray:
        """Each column's log normaliser."""

    def mean(self, fields: np.ndarray) -> np.ndarray: ...

    def mode(self, means: np.ndarray) -> np.ndarray:
        """The likeliest values under these means."""

    def draw(self, fields: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...

    def fields_at(self, means: np.ndarray) -> np.ndarray:
        """The inverse of ``mean``."""

    def fields_for(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The fields of independent units that fit these sums over so many rows."""
