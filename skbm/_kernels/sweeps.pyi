from numpy import ndarray

KERNELS: dict[str, int]
COLDEST_BETA: float
class Sweeper:
    def __init__(self, start: ndarray, index: ndarray, weights: ndarray, biases: ndarray,
                 scaled_weights: ndarray, scaled_biases: ndarray, scale: float,
                 stride: int) -> None: ...
    def energies(self, on: ndarray, bases: ndarray | None, energies: ndarray,
                 base_terms: ndarray) -> None: ...
    def run(self, kernel: int, dense: ndarray | None, metropolis: bool, shuffled: bool,
            betas: ndarray, n_chains: int, on: ndarray, movable: ndarray, bases: ndarray | None,
            streams: ndarray, slots: ndarray | None, energies: ndarray | None,
            base_terms: ndarray | None, draws: ndarray | None) -> None: ...
