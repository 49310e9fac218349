from numpy import ndarray
from scipy.sparse import csr_array

class Settler:
    def __init__(self, columns: ndarray, scores: csr_array, between: csr_array) -> None: ...
    def settle(self, fields: ndarray, means: ndarray, free: ndarray, n_passes: int,
               out: ndarray) -> None: ...
