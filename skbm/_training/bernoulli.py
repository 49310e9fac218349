"""Persistent contrastive divergence (Tieleman 2008) as scikit-learn does it.

It has no centring, no shuffling and no decay of the rate.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skbm._kernels import layout
from skbm._kernels.batches import BatchLoop
from skbm._kernels.blocks import Chains, Weights
from skbm._models.layered.population import sweep_cost
from skbm._models.units.units import Units
from skbm._training.layered import round_for_training
from skbm._utils.checks import as_csr
from skbm._utils.matrices import BLOCK_CELLS, Matrix, as_dense
from skbm._utils.threads import Workers, slices


class BernoulliState(NamedTuple):
    """Named as the estimator's attributes are, but for their underscores."""

    components: np.ndarray
    intercept_visible: np.ndarray
    intercept_hidden: np.ndarray
    h_samples: np.ndarray


class BernoulliTrainer:
    def __init__(
        self,
        X: Matrix,
        state: BernoulliState,
        batch_size: int,
        rate: float,
        rng: np.random.Generator,
    ) -> None:
        components, visible_bias, hidden_bias, hidden = state
        self.X = as_csr(X, "X") if sparse.issparse(X) else X
        self.rate = rate
        self.batch_size = min(batch_size, X.shape[0])
        units = Units.of_bits(X.shape[1]).kernels()
        self.weights = Weights(components.T, visible_bias, hidden_bias, units, tabled_noise=True)
        self.chains = Chains(self.weights, len(hidden))
        self.chains.hidden[:, : len(hidden_bias)] = hidden
        self.chains.streams[:] = layout.new_streams(rng, len(hidden))
        cells = self.X.data if sparse.issparse(X) else X
        graded = bool(((cells != 0) & (cells != 1)).any())
        # Unscaled input can carry the weights past any range within a block.
        in_range = not graded or (cells.min() >= 0 and cells.max() <= 1)
        is_bits = np.isin(hidden, (0, 1)).all()
        self.rounds = in_range and is_bits and rate <= 1 and X.shape[0] > batch_size
        self.loop = BatchLoop(
            self.weights,
            visible_means=np.zeros(0),
            hidden_means=np.zeros(0),
            mean_update=0,
            batch_size=self.batch_size,
            n_chains=len(hidden),
            persistent=True,
            n_classes=0,
            generative=1,
            discriminative=0,
            adam=False,
            l1=0,
            l2=0,
            sparsity=0,
            sparsity_cost=0,
            graded=graded,
        )

    def epoch(self, workers: Workers) -> None:
        n_rows, width = self.X.shape
        size = self.batch_size
        n_chains = len(self.chains.hidden)
        cost = sweep_cost(self.weights) * (size + n_chains)
        batches_in_a_block = int(np.clip(2 * BLOCK_CELLS // (width * size), 1, 100))
        for part in slices(n_rows, size * batches_in_a_block):
            rows = np.ascontiguousarray(as_dense(self.X[part]), np.float32)
            bounds = np.append(np.arange(0, len(rows), size), len(rows))
            sizes = np.diff(bounds)
            n_threads = workers.threads_for_rounds(cost, len(sizes))
            if self.rounds:
                round_for_training(self.weights)
            self.loop.clamper.load(rows, None, None)
            self.loop.load(
                bounds,
                np.repeat(1 / sizes, sizes).astype(np.float32),
                None,
                np.full(len(sizes), self.rate, np.float32),
                self.chains,
                np.full(n_chains, 1 / n_chains, np.float32),
                n_sweeps=1,
                chunk=math.ceil(n_chains / n_threads),
            )
            workers.run_phases(self.loop.work, n_threads)

    def state(self) -> BernoulliState:
        weights = self.weights
        n_visible, n_hidden = self.weights.shape
        return BernoulliState(
            weights.matrix[:n_visible, :n_hidden].T,
            weights.visible_bias[:n_visible],
            weights.hidden_bias[:n_hidden],
            self.chains.hidden[:, :n_hidden],
        )
