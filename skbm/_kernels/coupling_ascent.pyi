from numpy import ndarray

from skbm._kernels.couplings import CouplingKernels

class CouplingAscent:
    edge_weights: ndarray
    edge_centres: ndarray
    edge_slacks: ndarray
    edge_moments: ndarray
    def __init__(self, couplings: CouplingKernels, edges: ndarray, paces: ndarray, means: ndarray,
                 n_rows: int, adam: bool, l1: float, l2: float) -> None: ...
