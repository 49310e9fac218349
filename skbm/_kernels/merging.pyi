from numpy import ndarray

def merge(start: ndarray, index: ndarray, weights: ndarray, biases: ndarray, states: ndarray,
          offers: ndarray) -> None: ...
