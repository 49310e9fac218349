from numpy import ndarray

from skbm._kernels.phases import Phases
from skbm._kernels.rounded import NarrowGraph

class GraphLoop(Phases):
    def __init__(self, graph_arrays: tuple[ndarray, ...], edge_arrays: tuple[ndarray, ...],
                 parameters: tuple[ndarray, ...], narrow: NarrowGraph | None, n_visible: int,
                 mean_update: float, adam: bool, l1: float, l2: float) -> None: ...
    def rescale(self) -> None: ...
    def load(self, batches: tuple[ndarray | None, ...], rates: ndarray, chains: tuple[ndarray, ...],
             betas: tuple[ndarray, ndarray], from_noise: bool, coins: ndarray,
             clamped_streams: ndarray) -> None: ...
    def load_gradient(self, edges: ndarray, biases: ndarray, data_means: ndarray,
                      rates: ndarray) -> None: ...
