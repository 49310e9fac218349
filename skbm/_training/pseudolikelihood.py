"""Trains a table's pairwise model by its pseudolikelihood (Besag 1975), which needs no chains.

The objective is half the sum over columns of log p(v_i | the others), as each edge is in two terms.
With the errors e = (v - E[v | the others]) @ scores and the centred scores c, the gradient of edge
(a, b) is the mean of (e_a c_b + e_b c_a) / 2.
"""

from dataclasses import replace

import numpy as np

from skbm._kernels.isa import ADAM_DECAYS
from skbm._models.interface import Population
from skbm._models.layered.model import LayeredModel
from skbm._training.dataset import Block
from skbm._training.memory import State
from skbm._training.plan import Plan
from skbm._utils.threads import Workers, one_blas_thread

_CLAMPED_SWEEPS = np.ones((3, 1))  # each time that a row comes round; its missing cells persist


class PseudolikelihoodTrainer:
    """``values`` holds the centred biases and then the weights of the ``edges``."""

    def __init__(self, start: LayeredModel, edges: np.ndarray, plan: Plan, state: State) -> None:
        assert start.lateral
        self.start = start
        self.edges = edges
        self.plan = plan
        self.lateral = start.lateral
        self.scores = start.lateral.scores.astype(np.float32)
        self.unit_means = start.visible.mean(start.base)
        self.means = (self.unit_means @ self.scores).astype(np.float32)
        weights = start.lateral.couplings.toarray()[tuple(edges)]
        self.values = np.append(start.visible_bias + self._pull_of_means(weights), weights)
        self.moments = np.array(state.get("pairwise_moments", np.zeros((2, len(self.values)))))

    @property
    def biases(self) -> np.ndarray:
        return self.values[: self.start.n_visible]

    @property
    def weights(self) -> np.ndarray:
        return self.values[self.start.n_visible :]

    def _couplings(self, weights: np.ndarray) -> np.ndarray:
        upper = np.zeros((len(self.means), len(self.means)), np.float32)
        upper[tuple(self.edges)] = weights
        return upper + upper.T

    def _pull_of_means(self, weights: np.ndarray) -> np.ndarray:
        return self.scores @ np.einsum("a,ab->b", self.means, self._couplings(weights))

    def model(self) -> LayeredModel:
        return replace(
            self.start,
            visible_bias=self.biases - self._pull_of_means(self.weights),
            lateral=self.lateral.with_weights(self.edges, self.weights),
        )

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None,
        bases: np.ndarray,
        clamp: np.ndarray | None = None,
    ) -> Population:
        return self.model().population(n_chains, rng, states, clamp, bases)

    def prepare(self, rates: np.ndarray) -> None:
        pass

    def _fields(self, centred: np.ndarray) -> np.ndarray:
        pulls = centred @ self._couplings(self.weights)
        return pulls @ self.scores.T + (self.biases + self.lateral.own).astype(np.float32)

    def _gradient(self, batch: Block, rng: np.random.Generator, workers: Workers) -> np.ndarray:
        rows = batch.values
        if batch.imputed is not None:
            chains = self.model().population(len(rows), rng, batch.imputed, rows)
            chains.sweep(_CLAMPED_SWEEPS, workers)
            batch.imputed[:] = chains.states()
        centred = batch.visible_rows(0) @ self.scores - self.means
        errors = np.nan_to_num(rows - self.start.visible.mean(self._fields(centred)))
        errors *= batch.shares[:, None] / 2
        products = (errors @ self.scores).T @ centred
        of_edges = (products + products.T)[tuple(self.edges)]
        # The prior is Cauchy's: quadratic near zero, and lenient to the few large weights.
        of_edges -= self.plan.l2 * self.weights / (1 + self.weights**2)
        return np.append(errors.sum(axis=0), of_edges)

    def _step(self, gradient: np.ndarray, rate: float) -> None:
        rates = np.full(len(gradient), rate)
        if self.plan.optimizer == "adam":
            decays = np.array(ADAM_DECAYS)[:, None]
            self.moments = decays * self.moments + (1 - decays) * [gradient, gradient**2]
            gradient = self.moments[0]
            rates = rates / np.sqrt(self.moments[1] + 1e-14)
        self.values += rates * gradient
        # Soft thresholding is the proximal step of the L1 penalty.
        shrinkage = self.plan.l1 * rates[self.start.n_visible :]
        self.weights[:] -= self.weights.clip(-shrinkage, shrinkage)

    def ascend(
        self,
        block: Block,
        rates: np.ndarray,
        chains: Population,
        shares: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        with one_blas_thread():
            for number, rate in enumerate(rates.tolist()):
                self._step(self._gradient(block.batch(number), rng, workers), rate)

    def state(self) -> State:
        return {"edges": self.edges, "pairwise_moments": self.moments.copy()}

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        imputed = np.where(np.isnan(values), self.unit_means, values)
        with one_blas_thread():
            fields = self._fields(imputed @ self.scores - self.means)
        return -self.start.visible.log_densities(values, fields)
