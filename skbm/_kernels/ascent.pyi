from numpy import ndarray

from skbm._kernels.blocks import Weights

class Ascent:
    weight_moments: ndarray
    visible_moments: ndarray
    hidden_moments: ndarray
    own_moments: ndarray
    direct_moments: ndarray
    learns_direct: bool
    visible_means: ndarray
    hidden_means: ndarray
    def __init__(self, weights: Weights, visible_means: ndarray, hidden_means: ndarray,
                 n_signals: int, n_listed: int, adam: bool, l1: float, l2: float, sparsity: float,
                 sparsity_cost: float, generative: bool) -> None: ...
