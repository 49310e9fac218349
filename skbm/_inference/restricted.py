"""A restricted machine: edges run only between visible and hidden units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skbm._inference import restricted_gaps
from skbm._inference.affine import Affine
from skbm._inference.machine import Marginals
from skbm._inference.restricted_chains import RestrictedPath, RestrictedWalkers
from skbm._inference.restricted_exact import binary_log_partition, mixed_log_partition
from skbm._inference.sampling import count_walkers, harvest, resting, settle
from skbm._inference.units.layer import VisibleLayer
from skbm._kernels.layers import Layers
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import SERIAL, Workers


@dataclass(eq=False)
class RestrictedMachine:
    """E(v, h) = layer.energy(v) - a'v - b'h - v'Wh. Annealing starts from the bases as biases."""

    weights: np.ndarray  # (visible, hidden)
    visible_bias: np.ndarray
    hidden_bias: np.ndarray
    visible_base: np.ndarray
    hidden_base: np.ndarray
    layer: VisibleLayer

    @property
    def n_visible(self) -> int:
        return len(self.visible_bias)

    @property
    def n_hidden(self) -> int:
        return len(self.hidden_bias)

    @property
    def row_cost(self) -> float:
        return self.weights.size / 8 + 5 * (self.n_visible + self.n_hidden)

    @property
    def sweep_cost(self) -> float:
        return self.weights.size / 20 + 4 * (self.n_visible + self.n_hidden) + 200

    @property
    def gap_cost(self) -> float:
        return 3000 * self.sweep_cost

    @cached_property
    def up(self) -> Affine:
        return Affine(self.weights, self.hidden_bias)

    @cached_property
    def up32(self) -> Affine:
        return Affine(self.weights, self.hidden_bias, np.float32)

    @cached_property
    def down(self) -> Affine:
        return Affine(self.weights.T, self.visible_bias)

    @cached_property
    def layers(self) -> Layers:
        return Layers(self)

    @cached_property
    def base_layer(self) -> VisibleLayer:
        return VisibleLayer(self.layer.kinds)

    def hidden_means(self, rows: Matrix) -> np.ndarray:
        return (self.up32 if rows.dtype == np.float32 else self.up).sigmoids(rows)

    def visible_means(self, hidden: np.ndarray) -> np.ndarray:
        return self.layer.mean(self.down.fields(hidden)[:, : self.n_visible])

    def log_weights(self, rows: Matrix) -> np.ndarray:
        """-F(v) = a'v - layer.energy(v) + sum_j softplus(b_j + W_j'v)"""
        own = (rows * self.visible_bias).sum(axis=1) - self.layer.energy(rows)
        return own + self.up.softplus_sums(rows)

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        values, layer = as_dense(rows), self.layer
        if len(layer.gaussian.units):
            raise ValueError(
                "pseudo_log_likelihood has no exact form for Gaussian columns; use score."
            )
        bits = layer.binary.units
        gains = ((1 - 2 * values) * self.visible_bias + self.up.flip_gains(values))[:, bits]
        total = -np.logaddexp(0, gains).sum(axis=1)
        for column in layer.categorical.columns:
            group = slice(layer.starts[column], layer.starts[column] + layer.sizes[column])
            others = values.copy()
            others[:, group] = 0
            choices = self.visible_bias[group] + self.up.softplus_sums_with(others, group)
            total += (choices * values[:, group]).sum(axis=1) - np.logaddexp.reduce(choices, axis=1)
        return total

    def exact_log_partition(self, workers: Workers) -> float | None:
        return (binary_log_partition if self.layer.all_binary else mixed_log_partition)(
            self, workers
        )

    def path(self) -> RestrictedPath:
        return RestrictedPath(self)

    def gibbs(self, rows: Matrix, rng: np.random.Generator, workers: Workers) -> np.ndarray:
        return self.path().walk(as_dense(rows), np.ones(2), rng, workers)[0]

    def sample(
        self,
        n_samples: int,
        rng: np.random.Generator,
        workers: Workers,
        known: np.ndarray | None = None,
    ) -> np.ndarray:
        """``known`` is one row of values to hold still, with NaN at the free units."""
        path = self.path()
        start = path.cooled(count_walkers(n_samples), rng, workers, known)
        # Annealing misses deep, narrow modes, which a quench from an odd state may fall into.
        odd = self.base_layer.draw(np.linspace(-5, 5, 8)[:, None] + 0 * self.visible_base, rng)
        odd = path.walk(odd, np.ones(30), rng, workers, known)[0]
        odd = odd[self.log_weights(odd) > np.median(self.log_weights(start[:32]))]
        start[: len(odd)] = odd
        walkers = RestrictedWalkers(path, start, known, rng)
        spacing = settle(walkers, None, rng, workers)
        if spacing is None:
            cooled = path.cooled(n_samples, rng, workers, known)
            return path.walk(cooled, resting(walkers), rng, workers, known)[0]
        return harvest(walkers, n_samples, spacing, workers)

    def marginalise(self, rows: np.ndarray) -> Marginals:
        if self.n_hidden <= restricted_gaps.MAX_LISTED_HIDDEN:
            return restricted_gaps.by_listing_hidden(self, rows)
        return restricted_gaps.by_annealing(self, rows)

    def draw_gaps(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.path().cooled(len(rows), rng, SERIAL, rows)

    @cached_property
    def _cold(self) -> "RestrictedMachine":
        """This machine at half the temperature."""
        return replace(
            self,
            weights=2 * self.weights,
            visible_bias=2 * self.visible_bias,
            hidden_bias=2 * self.hidden_bias,
            layer=VisibleLayer(self.layer.kinds, 2 * self.layer.gaussian.precisions),
        )

    def cool_gaps(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        path = self._cold.path()
        betas = np.linspace(0, 1, 100)
        filled = path.walk(path.draw_base(len(rows), rng), betas, rng, SERIAL, rows)[0]
        for _ in range(10):  # expectation-maximisation, which never lowers p(v)
            modes = self.layer.mode(self.visible_means(self.hidden_means(filled)))
            filled = np.where(np.isnan(rows), modes, rows)
        return filled
