"""A restricted machine: edges run only between visible and hidden units."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import expit

from skbm._inference.affine import Affine
from skbm._inference.exact import StateSum, is_affordable
from skbm._inference.sampling import BETAS
from skbm._kernels import layout
from skbm._kernels.layers import Layers, Particles
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import Workers, per_task, slices


@dataclass(eq=False)
class RestrictedMachine:
    """E(v, h) = -a'v - b'h - v'Wh. The bases are the log-odds where annealing starts."""

    weights: np.ndarray  # (visible, hidden)
    visible_bias: np.ndarray
    hidden_bias: np.ndarray
    visible_base: np.ndarray
    hidden_base: np.ndarray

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

    @cached_property
    def up(self) -> Affine:
        return Affine(self.weights, self.hidden_bias)

    @cached_property
    def up32(self) -> Affine:
        return Affine(self.weights, self.hidden_bias, np.float32)

    @cached_property
    def down(self) -> Affine:
        return Affine(self.weights.T, self.visible_bias)

    def hidden_means(self, rows: Matrix) -> np.ndarray:
        return (self.up32 if rows.dtype == np.float32 else self.up).sigmoids(rows)

    def visible_means(self, hidden: np.ndarray) -> np.ndarray:
        return self.down.sigmoids(hidden)

    def log_weights(self, rows: Matrix) -> np.ndarray:
        """-F(v) = a'v + sum_j softplus(b_j + W_j'v)"""
        return (rows * self.visible_bias).sum(axis=1) + self.up.softplus_sums(rows)

    def pseudo_log_likelihoods(self, rows: Matrix) -> np.ndarray:
        bits = as_dense(rows)
        gains = (1 - 2 * bits) * self.visible_bias + self.up.flip_gains(bits)
        return -np.logaddexp(0, gains).sum(axis=1)

    def exact_log_partition(self, workers: Workers) -> float | None:
        rows, listed, summed = self.weights, self.visible_bias, self.hidden_bias
        if self.n_hidden < self.n_visible:
            rows, listed, summed = rows.T, summed, listed
        n_listed = len(listed)
        if not is_affordable(n_listed, self.n_visible + self.n_hidden):
            return None
        states = StateSum(np.hstack([np.zeros((n_listed, n_listed)), rows]), np.arange(n_listed))
        return states.log_total(np.concatenate([listed, summed]), workers)

    def path(self) -> "RestrictedPath":
        return RestrictedPath(self)

    def gibbs(self, rows: Matrix, rng: np.random.Generator, workers: Workers) -> np.ndarray:
        return self.path().walk(as_dense(rows), np.ones(2), rng, workers)[0]

    def sample(self, n_samples: int, rng: np.random.Generator, workers: Workers) -> np.ndarray:
        path = self.path()
        return path.walk(path.draw_base(n_samples, rng), BETAS, rng, workers)[0]


class RestrictedPath:
    """Annealing over the visible units alone, with the hidden units summed out."""

    def __init__(self, machine: RestrictedMachine) -> None:
        self.machine = machine
        self.layers = Layers(machine)
        self.sweep_cost = machine.sweep_cost
        bases = np.concatenate([machine.visible_base, machine.hidden_base])
        self.log_z_base = float(np.logaddexp(0, bases).sum())

    def draw_base(self, n_chains: int, rng: np.random.Generator) -> np.ndarray:
        return rng.random((n_chains, self.machine.n_visible)) < expit(self.machine.visible_base)

    def walk(
        self, states: np.ndarray, betas: np.ndarray, rng: np.random.Generator, workers: Workers
    ) -> tuple[np.ndarray, np.ndarray]:
        n_chains, n_visible = states.shape
        particles = Particles(self.layers, n_chains)
        particles.streams[:] = layout.new_streams(rng, n_chains)
        particles.visible[:, :n_visible] = states
        log_weights = np.zeros(n_chains)

        def walk_chains(path: np.ndarray, chains: slice) -> None:
            self.layers.walk(particles, chains.start, chains.stop, path, log_weights)

        n_steps = len(betas) - 1
        for steps in slices(n_steps, per_task(layout.GROUP * self.sweep_cost, n_steps)):
            path = betas[steps.start : steps.stop + 1].astype(np.float32)
            tasks = workers.share(n_chains, self.sweep_cost * (len(path) - 1))
            workers.map(partial(walk_chains, path), tasks)
        return particles.visible[:, :n_visible], log_weights
