from numpy import ndarray

from skbm._kernels.ascent import Ascent
from skbm._kernels.blocks import Chains, Weights
from skbm._kernels.clamping import Clamper
from skbm._kernels.coupling_ascent import CouplingAscent
from skbm._kernels.phases import Phases

class BatchLoop(Phases):
    ascent: Ascent
    clamper: Clamper
    coupling_ascent: CouplingAscent | None
    def __init__(self, weights: Weights, visible_means: ndarray, hidden_means: ndarray,
                 mean_update: float, batch_size: int, n_chains: int, persistent: bool,
                 n_classes: int, generative: float, discriminative: float, adam: bool, l1: float,
                 l2: float, sparsity: float, sparsity_cost: float, graded: bool = ...) -> None: ...
    def deepen(self, n_inputs: int, reaches: ndarray) -> None: ...
    def load(self, bounds: ndarray, shares: ndarray, greys: ndarray | None, rates: ndarray,
             chains: Chains, chain_shares: ndarray, n_sweeps: int, chunk: int,
             offsets: ndarray | None = ...) -> None: ...
