"""The gradients of a graph that need no chains."""

from typing import NamedTuple

import numpy as np

from skbm._kernels import gradient as kernels
from skbm._kernels import layout, sums
from skbm._models.graph.edges import Edges
from skbm._models.graph.graph import Graph
from skbm._utils.threads import slices

_ROWS_IN_CACHE = 512


class Gradient(NamedTuple):
    edges: np.ndarray  # <s_i s_j>
    biases: np.ndarray  # <s_i>
    data_means: np.ndarray  # <s_i> with the data clamped


class Batch(NamedTuple):
    values: np.ndarray  # NaN where missing
    shares: np.ndarray
    imputed: np.ndarray | None  # in and out: the values with the missing ones as now drawn


def pseudolikelihood_gradient(
    graph: Graph, edges: Edges, values: np.ndarray, shares: np.ndarray
) -> Gradient:
    """The gradient of sum_i log p(v_i | the others) (Besag 1975), which needs no free phase."""
    weights = graph.weights.astype(np.float32)
    products = np.zeros(len(edges), np.float32)
    biases = np.zeros(edges.n_units)
    for rows in slices(len(values), _ROWS_IN_CACHE):
        width = layout.round_up(rows.stop - rows.start)
        states = layout.padded(values[rows].T, edges.n_units, width)
        fields = np.repeat(graph.biases.astype(np.float32)[:, None], width, axis=1)
        sums.add_rows(states, None, graph.start, graph.index, weights, fields)
        sums.sigmoid(fields, fields)
        errors = (states - fields) * layout.padded(shares[rows], width)
        kernels.edge_products(errors, states, edges.first, edges.second, products)
        kernels.edge_products(states, errors, edges.first, edges.second, products)
        biases += errors.sum(axis=1)
    return Gradient(products, biases, np.zeros(edges.n_units))
