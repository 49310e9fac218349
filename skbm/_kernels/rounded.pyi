from numpy import ndarray

class NarrowGraph:
    n_bits: int
    n_groups: int
    step: float
    dense: ndarray | None
    def __init__(self, start: ndarray, index: ndarray, n_bits: int) -> None: ...
    def round(self, weights: ndarray, biases: ndarray, step: float, dense: bool) -> None: ...
    def run(self, metropolis: bool, betas: ndarray, n_chains: int, on: ndarray, movable: ndarray,
            clamped: bool, streams: ndarray) -> None: ...
