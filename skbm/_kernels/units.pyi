from numpy import ndarray

class UnitKernels:
    precisions: ndarray
    def __init__(self, n_units: int, gaussian: ndarray, precisions: ndarray, starts: ndarray,
                 sizes: ndarray, n_groups: int, n_coupled_bits: int) -> None: ...
