"""Where a model's training rows lie: a mixture of independent columns, a part for each cluster.

q(v) = sum_k shares_k prod_i q(v_i | means_ki). Annealed chains start from it.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp

from skbm._models.affine import Affine
from skbm._models.units.units import Units


class Modes:
    """``units`` has the precisions of the Gaussian columns within a cluster.

    Clusters with no empty space between them share a number in ``strata``.
    """

    def __init__(
        self, units: Units, shares: np.ndarray, means: np.ndarray, strata: np.ndarray | None = None
    ) -> None:
        self.units = units
        self.shares = shares
        self.means = means
        self.strata = np.arange(len(shares)) if strata is None else strata

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def n_strata(self) -> int:
        return int(self.strata.max()) + 1

    @cached_property
    def stratum_shares(self) -> np.ndarray:
        return np.bincount(self.strata, self.shares)

    @classmethod
    def read(cls, kinds: np.ndarray, state: dict[str, Any]) -> Self:
        return cls(
            Units(kinds, state["precisions"]), state["shares"], state["means"], state["strata"]
        )

    def state(self) -> dict[str, Any]:
        precisions = self.units.gaussian.precisions
        return {
            "shares": self.shares,
            "means": self.means,
            "strata": self.strata,
            "precisions": precisions,
        }

    @cached_property
    def _terms(self) -> tuple[Affine, Affine]:
        fields = self.units.fields_at(self.means)
        cumulants = self.units.cumulant(fields)
        whole = Affine(fields.T, np.log(self.shares) - cumulants.sum(axis=1), np.float32)
        return whole, Affine(cumulants.T, np.zeros(len(self)), np.float32)

    def log_odds(self, rows: np.ndarray) -> np.ndarray:
        """The log odds of each cluster, given each row's known cells."""
        whole, of_missing = self._terms
        missing = self.units.missing_columns(rows)
        if not missing.any():
            return whole(rows)
        return whole(np.where(np.isnan(rows), 0, rows)) + of_missing(missing)

    def stratum_of(self, rows: np.ndarray) -> np.ndarray:
        """The stratum of each row's likeliest cluster, given its known cells."""
        return self.strata[self.log_odds(rows).argmax(axis=1)]

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """The log-likelihood of each row's known cells."""
        return logsumexp(self.log_odds(rows), axis=1) - self.units.energy(rows)

    def optimism(self, n_rows: int) -> float:
        """How much better the mixture scores its own rows than new ones, by Akaike's criterion."""
        return len(self) * len(self.units.kinds) / n_rows

    def with_strata(self, strata: np.ndarray) -> Self:
        return type(self)(self.units, self.shares, self.means, strata)

    def separated(self) -> Self:
        """The same mixture, with each cluster as a stratum of its own."""
        return self.with_strata(np.arange(len(self)))

    def nearest_stratum(self, states: np.ndarray) -> np.ndarray:
        return self.strata[self.nearest(states)]

    def nearest(self, states: np.ndarray) -> np.ndarray:
        """The cluster of each whole row, which any hidden units may follow."""
        return self._terms[0](states[:, : self.units.n_units]).argmax(axis=1)
