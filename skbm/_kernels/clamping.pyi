from numpy import ndarray

from skbm._kernels.blocks import Chains, Weights

class Clamper:
    slots: Chains
    def __init__(self, weights: Weights, batch_size: int, n_classes: int, graded: bool) -> None: ...
    def load(self, values: ndarray, imputed: ndarray | None, labels: ndarray | None) -> None: ...
