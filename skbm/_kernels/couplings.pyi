from numpy import ndarray

CURVES_LIMIT: int
RUN_KINDS: tuple[int, int, int]

class CouplingKernels:
    in_lanes: bool
    def __init__(self, runs: ndarray, curves: ndarray, own: ndarray, n_scores: int,
                 entries: tuple[ndarray, ndarray, ndarray]) -> None: ...
