from numpy import ndarray

def write_groups(cells: ndarray, floors: ndarray, ceilings: ndarray, sizes: ndarray,
                 starts: ndarray, out: ndarray) -> None: ...
