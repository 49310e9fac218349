from numpy import ndarray

from skbm._kernels.couplings import CouplingKernels
from skbm._kernels.units import UnitKernels

class Chains:
    visible: ndarray
    fields: ndarray
    hidden: ndarray
    streams: ndarray
    known: ndarray
    bases: ndarray
    base_of: ndarray
    def __init__(self, weights: Weights, n: int, clamped: bool = ...,
                 bases: ndarray | None = ..., graded: bool = ...) -> None: ...
class Weights:
    visible_width: int
    hidden_width: int
    step: float
    shape: tuple[int, int]
    matrix: ndarray
    transposed: ndarray
    visible_bias: ndarray
    hidden_bias: ndarray
    direct: ndarray
    units: UnitKernels
    couplings: CouplingKernels
    def __init__(self, matrix: ndarray, visible_bias: ndarray, hidden_bias: ndarray,
                 units: UnitKernels, tabled_noise: bool = ...,
                 direct: ndarray | None = ..., couplings: CouplingKernels | None = ...) -> None: ...
    def with_visible_bias(self, visible_bias: ndarray) -> Weights: ...
    def reach(self) -> float: ...
    def round(self, reach: float) -> None: ...
    def publish_all(self) -> None: ...
