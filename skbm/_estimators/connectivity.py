"""Turns the ``connectivity`` parameter into a list of edges."""

from typing import Any

import numpy as np
from scipy import sparse

from skbm._models.graph.edges import Edges
from skbm._utils.checks import as_square_csr, check_size

_BYTES_PER_EDGE = 160


def edges_for(connectivity: Any, sizes: np.ndarray, n_hidden: int) -> Edges:
    """``sizes`` are the units of each column, which share its edges and join each other."""
    n_visible = int(sizes.sum())
    n_units = n_visible + n_hidden
    n_masked = len(sizes) + n_hidden
    if isinstance(connectivity, str):
        n_first = n_units if connectivity == "full" else n_visible
        check_size(
            _BYTES_PER_EDGE * n_first * (n_units - n_first / 2),
            f"connectivity={connectivity!r} over {n_units:,} units",
            "Pass a sparse mask, or use an RBM.",
        )
        first, second = np.triu_indices(n_first, 1, n_units)
        return Edges(first, second, n_visible, n_units)

    mask = as_square_csr(connectivity, "connectivity").astype(bool)
    if mask.shape[0] != n_masked:
        raise ValueError(
            f"connectivity must have shape ({n_masked}, {n_masked}), for the {len(sizes)} columns "
            f"of X and then the {n_hidden} hidden units; got {mask.shape}."
        )
    if (mask != mask.T).nnz:
        raise ValueError(
            "connectivity must be symmetric. If it lists each edge once, pass mask | mask.T."
        )
    if n_units > n_masked:
        owners = np.arange(n_masked).repeat(np.append(sizes, np.ones(n_hidden, int)))
        mask = (mask + sparse.eye_array(n_masked, dtype=bool, format="csr"))[owners][
            :, owners
        ].sorted_indices()
    upper = sparse.triu(mask, 1)
    return Edges(upper.row, upper.col, n_visible, n_units)
