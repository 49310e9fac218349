"""A layered machine: its hidden units join only the visible ones, which may join each other."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from skbm._kernels import block_sweeps, layout
from skbm._kernels.blocks import Chains, Weights
from skbm._models.affine import Affine
from skbm._models.interface import Marginals
from skbm._models.layered import exact
from skbm._models.layered.population import LayeredPopulation, sweep_cost
from skbm._models.listing import all_states
from skbm._models.modes import Modes
from skbm._models.units.lateral import NO_EDGES, Lateral
from skbm._models.units.units import Units
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import Workers

FEWEST_TO_ROUND = 2**13  # weights; the noise of a smaller model costs more than its sums
COARSEST_STEP = 2**-8  # beyond it the corrections would reject often
_LARGEST_TO_REUSE = 1e4  # a larger weight, added and taken away, leaves 0.001 in a float32 sum


def reconstruct(
    weights: Weights, rows: np.ndarray, draw: bool, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Draws hidden units for each row, and returns the visible units' fields or a draw of them."""
    chains = Chains(weights, len(rows))
    visible = chains.visible[:, : rows.shape[1]]
    visible[:] = rows
    chains.streams[:] = layout.new_streams(rng, len(rows))
    workers.map(
        lambda part: block_sweeps.reconstruct(weights, chains, draw, part.start, part.stop),
        workers.share(len(rows), sweep_cost(weights)),
    )
    return visible


@dataclass(eq=False)
class LayeredModel:
    """E(v, h) = visible.energy(v) - a'v - b'h - v'Wh, plus any lateral energy.

    A classifier's last column is its label y, and its ``direct`` edges add -v'Dy.
    """

    weights: np.ndarray  # (visible, hidden)
    visible_bias: np.ndarray
    hidden_bias: np.ndarray
    base: np.ndarray
    visible: Units
    modes: Modes | None = None
    lateral: Lateral | None = None
    direct: np.ndarray | None = None  # (visible, class), with zeros for the label's own units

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
        if not self.lateral:
            return sweep_cost(self.weights)
        in_lanes = self.visible.all_binary
        coupled = self.lateral.between.nnz / 8 if in_lanes else 12 * self.n_visible
        return sweep_cost(self.weights) + coupled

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
    def to_label(self) -> Affine:
        """What the direct edges add to the fields of the label."""
        assert self.direct is not None
        return Affine(self.direct, np.zeros(self.direct.shape[1]))

    def direct_fields(self, rows: np.ndarray) -> np.ndarray:
        """What they add to every visible unit's."""
        assert self.direct is not None
        label = slice(-self.direct.shape[1], None)
        fields = np.einsum("rc,vc->rv", rows[:, label], self.direct)
        fields[:, label] = self.to_label(rows)
        return fields

    def given_classes(self) -> list["LayeredModel"]:
        """The machine over the inputs that each class leaves, but for that class's own bias."""
        assert self.direct is not None
        n_inputs = self.n_visible - self.direct.shape[1]
        inputs = Units(self.visible.kinds[:-1], self.visible.gaussian.precisions)
        base = np.delete(self.base, np.s_[n_inputs : self.n_visible])
        lateral = self.lateral and self.lateral.over(inputs)
        return [
            LayeredModel(
                self.weights[:n_inputs],
                self.visible_bias[:n_inputs] + edges[:n_inputs],
                self.hidden_bias + weights,
                base,
                inputs,
                lateral=lateral,
            )
            for edges, weights in zip(self.direct.T, self.weights[n_inputs:], strict=True)
        ]

    def towards(self, other: Self, share: float) -> Self:
        """The model that lies a ``share`` of the way to another of the same shape."""
        names = "weights", "visible_bias", "hidden_bias", "direct"
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in names}
        return replace(other, **{name: a + share * (b - a) for name, (a, b) in pairs.items()})

    def new_weights(self, tabled_noise: bool = False, edges: np.ndarray = NO_EDGES) -> Weights:
        """``edges`` are the couplings that training will change."""
        arrays = (self.weights, self.visible_bias, self.hidden_bias)
        lateral = self.lateral
        if lateral is None:
            return Weights(*arrays, self.visible.kernels(), tabled_noise, self.direct)
        units = self.visible.kernels(lateral.columns)
        couplings = lateral.new_kernels(edges) if edges.size else lateral.kernels
        return Weights(*arrays, units, tabled_noise, self.direct, couplings)

    @cached_property
    def kernel_weights(self) -> Weights:
        return self.new_weights()

    @cached_property
    def rounded_weights(self) -> Weights | None:
        if self.weights.size < FEWEST_TO_ROUND:
            return None
        weights = self.new_weights()
        weights.round(weights.reach())
        return weights if 0 < weights.step <= COARSEST_STEP else None

    @cached_property
    def _largest(self) -> float:
        return float(max(self.weights.max(initial=0), -self.weights.min(initial=0)))

    @property
    def n_lanes(self) -> int:
        return 1

    @property
    def melting_beta(self) -> float:
        return 1 / max(self._largest, 16)

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None = None,
        clamp: np.ndarray | None = None,
        bases: np.ndarray | None = None,
    ) -> LayeredPopulation:
        bases = self.base[None] if bases is None else bases
        return LayeredPopulation(
            self.kernel_weights,
            n_chains,
            rng,
            states,
            clamp,
            bases,
            self._largest < _LARGEST_TO_REUSE,
            self.rounded_weights,
        )

    def hidden_fields(self, rows: np.ndarray) -> np.ndarray:
        return self.up32(rows)

    def visible_fields(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        fields = self.down(hidden)
        if self.lateral:
            fields = fields + self.lateral.fields(rows)
        return fields if self.direct is None else fields + self.direct_fields(rows)

    def hidden_means(self, rows: Matrix) -> np.ndarray:
        return (self.up32 if rows.dtype == np.float32 else self.up).sigmoids(rows)

    def visible_means(self, hidden: np.ndarray) -> np.ndarray:
        if not self.lateral:
            return self.visible.mean(self.down(hidden))
        usual = np.tile(self.visible.mean(self.base[: self.n_visible]), (len(hidden), 1))
        fields = self.visible_fields(usual, hidden)
        free = np.ones(usual.shape, bool)
        return self.visible.mean(self.lateral.settle(fields, usual, free, n_passes=4))

    def visible_terms(self, rows: Matrix) -> np.ndarray:
        """The part of -E that no hidden unit touches."""
        terms = (rows * self.visible_bias).sum(axis=1) - self.visible.energy(rows)
        if self.direct is not None:
            label = as_dense(rows[:, -self.direct.shape[1] :])
            terms = terms + (self.to_label(rows) * label).sum(axis=1)
        return terms - self.lateral.energy(rows) if self.lateral else terms

    def log_weights(self, rows: Matrix) -> np.ndarray:
        """-F(v) = visible_terms(v) + sum_j softplus(b_j + W_j'v)"""
        return self.visible_terms(rows) + self.up.softplus_sums(rows)

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        values = as_dense(rows)
        visible = self.visible
        if len(visible.gaussian.units):
            raise ValueError(
                "pseudo_log_likelihood has no exact form for Gaussian columns; use score."
            )
        total = np.zeros(len(values))
        fields = self.up.fields(values)
        biases = self.visible_bias + (self.lateral.fields(values) if self.lateral else 0)
        bits = visible.binary.units
        if len(bits):
            gains = ((1 - 2 * values) * biases + self.up.flip_gains(values))[:, bits]
            total -= np.logaddexp(0, gains).sum(axis=1)
        for column in visible.categorical.columns:
            group = slice(visible.starts[column], visible.starts[column] + visible.sizes[column])
            own = values[:, group].argmax(axis=1)
            others = fields - self.up.matrix[group][own, : self.up.width]
            choices = biases[..., group] + self.up.softplus_sums_with(others, group)
            total += choices[np.arange(len(own)), own] - np.logaddexp.reduce(choices, axis=1)
        return total

    def exact_log_partition(self, workers: Workers) -> float | None:
        biases = self.visible_bias, self.hidden_bias
        if self.direct is not None:
            # The inputs are independent given the hidden units only within a class.
            machines = self.given_classes()
            found = []
            for machine, bias in zip(machines, self.visible_bias[-len(machines) :], strict=True):
                log_z = machine._listed_log_partition(workers, len(machines))
                if log_z is None:
                    return None
                found.append(bias + log_z)
            return float(np.logaddexp.reduce(found))
        if self.visible.all_binary and self.lateral:
            return exact.coupled_log_partition(self.lateral, self.weights, *biases, workers)
        if self.visible.all_binary:
            return exact.binary_log_partition(self.weights, *biases, workers)
        return self._listed_log_partition(workers, 1)

    def _listed_log_partition(self, workers: Workers, n_like_it: int) -> float | None:
        down = None if self.lateral else self.down
        return exact.mixed_log_partition(
            self.visible, down, self.hidden_bias, self.log_weights, workers, n_like_it
        )

    @cached_property
    def _hidden_table(self) -> exact.HiddenTable:
        hidden = all_states(self.n_hidden).astype(float)
        fields = self.down(hidden)
        log_priors = (hidden * self.hidden_bias).sum(axis=1)
        if self.direct is not None:  # the label is listed with the hidden units
            n_classes = self.direct.shape[1]
            shifts = self.direct.T.copy()
            shifts[:, -n_classes:] = exact.IMPOSSIBLE * (1 - np.eye(n_classes))
            fields = (fields + shifts[:, None]).reshape(-1, self.n_visible)
            hidden = np.tile(hidden, (n_classes, 1))
            log_priors = np.tile(log_priors, n_classes)
        return exact.HiddenTable(self.visible, hidden, fields, log_priors)

    def exact_marginals(self, rows: np.ndarray) -> Marginals:
        n_states = 2**self.n_hidden * (1 if self.direct is None else self.direct.shape[1])
        if not self.lateral and n_states * min(self.n_visible, 4096) <= exact.MAX_TABLE:
            return self._hidden_table.marginals(rows)
        return Marginals(np.full(len(rows), np.nan), np.empty((len(rows), len(self.base))))

    def tilted(self, shifts: np.ndarray) -> Self:
        """Shifts the visible biases. The kernels' weights are shared, for calibration's sake."""
        new = replace(self, visible_bias=self.visible_bias + shifts)
        for name in "kernel_weights", "rounded_weights":
            if name in vars(self):
                weights = getattr(self, name)
                setattr(new, name, weights and weights.with_visible_bias(new.visible_bias))
        return new

    def climb(self, rows: np.ndarray, imputed: np.ndarray) -> np.ndarray:
        for _ in range(0 if self.lateral else 10):  # EM, which never lowers p(v)
            modes = self.visible.mode(self.visible_means(self.hidden_means(imputed)))
            imputed = np.where(np.isnan(rows), modes, rows)
        return imputed
