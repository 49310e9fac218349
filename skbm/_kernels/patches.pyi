from typing import Any

from numpy import ndarray

class Pooler:
    def __init__(self, filters: ndarray, biases: ndarray, patch_shape: tuple[int, int, int],
                 windows: list[Any], floor: float, takes_largest: bool,
                 activation: str) -> None: ...
    def run(self, images: ndarray, top: int, out: ndarray) -> None: ...
