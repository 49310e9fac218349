"""A deep Boltzmann machine (Salakhutdinov and Hinton 2009).

The even layers share no edges, and nor do the odd ones, so together they are one restricted
machine, ``joint``, which supplies the chains and log Z. The posterior over the hidden units is
approximated by mean field, which gives a lower bound on log p(v).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import entr, expit

from skbm._kernels import layout, mean_field
from skbm._kernels.blocks import Chains
from skbm._models.deep.layers import Layers
from skbm._models.interface import Marginals
from skbm._models.layered.model import LayeredModel
from skbm._models.layered.population import LayeredPopulation
from skbm._models.modes import Modes
from skbm._models.units.lateral import Lateral
from skbm._models.units.units import Units
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import Workers

_PASSES = 60
_TOLERANCE = 1e-4


@dataclass(eq=False)
class DeepModel:
    """Hidden units come in the order of ``joint``: the even layers, then the odd ones."""

    joint: LayeredModel
    layers: Layers
    modes: Modes | None = None

    @classmethod
    def stacked(
        cls,
        first: LayeredModel,
        blocks: list[np.ndarray],
        biases: list[np.ndarray],
        base: np.ndarray,
    ) -> Self:
        """Stacks layers, with their weights and biases, on a machine over the two lowest."""
        layers = Layers([*first.weights.shape, *map(len, biases)])
        sides = np.split(
            layers.join([first.visible_bias, first.hidden_bias, *biases]), layers.shape[:1]
        )
        units = first.visible.with_bits(layers.shape[0] - first.n_visible)
        matrix = layers.matrix([first.weights, *blocks])
        lateral = first.lateral
        lateral = lateral and lateral.over(units)
        return cls(LayeredModel(matrix, sides[0], sides[1], base, units, None, lateral), layers)

    @cached_property
    def visible(self) -> Units:
        units = self.joint.visible
        return Units(units.kinds[units.starts < self.layers.sizes[0]], units.gaussian.precisions)

    @cached_property
    def lateral(self) -> Lateral | None:
        return self.joint.lateral and self.joint.lateral.over(self.visible)

    @property
    def n_hidden(self) -> int:
        return sum(self.layers.sizes[1:])

    @property
    def base(self) -> np.ndarray:
        return self.joint.base

    @property
    def n_lanes(self) -> int:
        return 1

    @property
    def melting_beta(self) -> float:
        return self.joint.melting_beta

    @property
    def row_cost(self) -> float:
        return 10 * self.joint.row_cost

    @property
    def sweep_cost(self) -> float:
        return self.joint.sweep_cost

    def _widened(self, rows: np.ndarray, value: float) -> np.ndarray:
        return np.pad(
            rows, ((0, 0), (0, self.joint.n_visible - rows.shape[1])), constant_values=value
        )

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None = None,
        clamp: np.ndarray | None = None,
        bases: np.ndarray | None = None,
    ) -> LayeredPopulation:
        clamp = None if clamp is None else self._widened(clamp, np.nan)
        return self.joint.population(n_chains, rng, states, clamp, bases)

    def even_side(self, rows: Matrix, n_passes: int = _PASSES) -> np.ndarray:
        """The rows, and then the means of the even hidden layers."""
        weights = self.joint.kernel_weights
        rows = as_dense(rows)
        chains = Chains(weights, max(len(rows), 1))
        chains.visible[: len(rows), : rows.shape[1]] = rows
        usual = layout.padded(expit(self.base[: self.joint.n_visible]), weights.visible_width)
        mean_field.infer(weights, chains, rows.shape[1], usual, n_passes, _TOLERANCE)
        return np.hstack(
            [rows, chains.visible[: len(rows), rows.shape[1] : self.joint.n_visible].clip(0, 1)]
        )

    def hidden_fields(self, rows: np.ndarray) -> np.ndarray:
        odd = self.joint.hidden_fields(self.even_side(rows, 5))
        return np.hstack([self.joint.down(expit(odd))[:, rows.shape[1] :], odd])

    def _fields(self, hidden: np.ndarray) -> np.ndarray:
        return self.joint.down(hidden[:, -self.joint.n_hidden :])

    def visible_fields(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        fields = self._fields(hidden)[:, : rows.shape[1]]
        return fields + self.lateral.fields(rows) if self.lateral else fields

    def hidden_means(self, rows: Matrix) -> np.ndarray:
        even = self.even_side(rows)
        return np.hstack([even[:, rows.shape[1] :], self.joint.hidden_means(even)])

    def visible_means(self, hidden: np.ndarray) -> np.ndarray:
        return self.joint.visible_means(hidden[:, -self.joint.n_hidden :])[
            :, : self.layers.sizes[0]
        ]

    def log_weights(self, rows: Matrix) -> np.ndarray:
        """A lower bound: the odd layers are summed out at the even ones' means."""
        even = self.even_side(rows).astype(np.float64)
        means = even[:, rows.shape[1] :]
        return self.joint.log_weights(even) + (entr(means) + entr(1 - means)).sum(axis=1)

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        raise ValueError("pseudo_log_likelihood cannot sum out a deep machine's layers; use score.")

    def exact_log_partition(self, workers: Workers) -> float | None:
        return self.joint.exact_log_partition(workers)

    def exact_marginals(self, rows: np.ndarray) -> Marginals:
        return Marginals(np.full(len(rows), np.nan), np.empty((len(rows), len(self.base))))

    def tilted(self, shifts: np.ndarray) -> Self:
        return replace(self, joint=self.joint.tilted(self._widened(shifts[None], 0)[0]))

    def climb(self, rows: np.ndarray, imputed: np.ndarray) -> np.ndarray:
        for _ in range(0 if self.joint.lateral else 5):
            modes = self.visible.mode(self.visible_means(self.hidden_means(imputed)))
            imputed = np.where(np.isnan(rows), modes, rows)
        return imputed
