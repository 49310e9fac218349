"""Turns the ``connectivity`` parameter into a list of edges."""

from typing import Any

import numpy as np
from scipy import sparse

from skbm._models.graph.edges import Edges
from skbm._utils.checks import as_square_csr, check_option, check_size

_BYTES_PER_EDGE = 160


def check_dense_size(connectivity: Any, n_visible: int, n_units: int) -> None:
    if isinstance(connectivity, str):
        check_option(connectivity, "connectivity", ("full", "lateral"))
        n_first = n_units if connectivity == "full" else n_visible
        check_size(
            _BYTES_PER_EDGE * n_first * (n_units - n_first / 2),
            f"connectivity={connectivity!r} over {n_units:,} units",
            "Pass a sparse mask, or use an RBM.",
        )


def edges_for(connectivity: Any, n_visible: int, n_hidden: int) -> Edges:
    n_units = n_visible + n_hidden
    if isinstance(connectivity, str):
        first, second = np.triu_indices(
            n_units if connectivity == "full" else n_visible, 1, n_units
        )
        return Edges(first, second, n_visible, n_units)

    mask = as_square_csr(connectivity, "connectivity").astype(bool)
    if mask.shape[0] != n_units:
        raise ValueError(
            f"connectivity must have shape ({n_units}, {n_units}), for the {n_visible} columns of "
            f"X and then the {n_hidden} hidden units; got {mask.shape}."
        )
    if (mask != mask.T).nnz:
        raise ValueError(
            "connectivity must be symmetric. If it lists each edge once, pass mask | mask.T."
        )
    upper = sparse.triu(mask, 1)
    return Edges(upper.row, upper.col, n_visible, n_units)
