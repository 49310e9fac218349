from numpy import ndarray

class UnitKernels:
    precisions: ndarray
    def __init__(self, n_units: int, gaussian: ndarray, precisions: ndarray, starts: ndarray,
                 sizes: ndarray) -> None: ...
    def couple(self, starts: ndarray, sizes: ndarray, firsts: ndarray, windows: ndarray,
               own: ndarray, pulls: ndarray) -> None: ...
