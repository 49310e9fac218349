from numpy import ndarray

from skbm._kernels.blocks import Chains, Weights

def infer(weights: Weights, chains: Chains, n_inputs: int, usual: ndarray, n_passes: int,
          tolerance: float) -> None: ...
