from numpy import ndarray

from skbm._kernels.rounded import NarrowGraph

class ColouredGraph:
    step: float
    def __init__(self, narrow: NarrowGraph) -> None: ...
    def run(self, metropolis: bool, betas: ndarray, n_chains: int, on: ndarray, movable: ndarray,
            stream: ndarray) -> None: ...
