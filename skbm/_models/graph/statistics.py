"""The gradient of a graph's likelihood: statistics with the data clamped, less those running free.

States are (unit, row) arrays, padded to whole groups of rows.
"""

from typing import NamedTuple

import numpy as np

from skbm._kernels import gradient as kernels
from skbm._kernels import layout, sums
from skbm._models.graph.edges import Edges
from skbm._models.graph.graph import Graph
from skbm._models.graph.population import GraphPopulation
from skbm._utils.threads import Workers, slices

_ROWS_IN_CACHE = 512


class Gradient(NamedTuple):
    edges: np.ndarray  # <s_i s_j>
    biases: np.ndarray  # <s_i>
    data_means: np.ndarray  # <s_i> with the data clamped


class Batch(NamedTuple):
    values: np.ndarray  # NaN at the gaps
    shares: np.ndarray
    filled: np.ndarray | None  # in and out: the values with each gap's current state


def _average_hidden(graph: Graph, edges: Edges, states: np.ndarray) -> np.ndarray:
    """Uncoupled hidden units can give their probabilities, which is the same with less noise."""
    if not edges.couples_hidden:
        movable = np.zeros((states.shape[1] // layout.GROUP, graph.n_units), np.uint32)
        movable[:, edges.n_visible :] = 2**layout.GROUP - 1
        weights, biases = graph.weights.astype(np.float32), graph.biases.astype(np.float32)
        sums.relax(graph.start, graph.index, weights, biases, movable, states, 1, 0)
    return states


def states_of(chains: GraphPopulation, edges: Edges) -> np.ndarray:
    return _average_hidden(chains.graph, edges, layout.unpack_columns(chains.on, edges.n_units))


def clamped_phase(
    graph: Graph,
    edges: Edges,
    batch: Batch,
    betas: np.ndarray,
    rng: np.random.Generator,
    workers: Workers,
) -> np.ndarray:
    values, initial = batch.values, None
    if not edges.couples_hidden and batch.filled is None:
        states = layout.padded(values.T, edges.n_units, layout.round_up(len(values), layout.GROUP))
        return _average_hidden(graph, edges, states)
    if batch.filled is not None:
        # Gaps come first in a sweep, so the hidden units must suit them before it starts.
        whole = Batch(batch.filled, batch.shares, None)
        means = clamped_phase(graph, edges, whole, betas, rng, workers)[:, : len(values)].T
        initial = rng.random(means.shape, np.float32) < means
    chains = GraphPopulation(graph, len(values), rng, initial, values)
    chains.sweep(betas, workers)
    if batch.filled is not None:
        batch.filled[:] = chains.states()[:, : edges.n_visible]
    return states_of(chains, edges)


def contrast(
    edges: Edges, clamped: np.ndarray, shares: np.ndarray, free: np.ndarray, free_shares: np.ndarray
) -> Gradient:
    split = clamped.shape[1]
    states = np.hstack([clamped, free])
    coefficients = np.zeros(states.shape[1], np.float32)
    coefficients[: len(shares)] = shares
    coefficients[split : split + len(free_shares)] = -free_shares
    weighted = states * coefficients
    products = np.zeros(len(edges), np.float32)
    kernels.edge_products(weighted, states, edges.first, edges.second, products)
    return Gradient(products, weighted.sum(axis=1), weighted[:, :split].sum(axis=1))


def pseudolikelihood_gradient(
    graph: Graph, edges: Edges, values: np.ndarray, shares: np.ndarray
) -> Gradient:
    """Of sum_i log p(v_i | the others) (Besag 1975), which needs no free phase."""
    weights = graph.weights.astype(np.float32)
    products, biases = np.zeros(len(edges), np.float32), np.zeros(edges.n_units)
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
