"""The two phases of a sampled gradient, as (unit, row) arrays padded to whole groups of rows."""

import numpy as np

from skbm._inference.chains import Chains
from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._kernels import gradient as kernels
from skbm._kernels import layout, sums
from skbm._training.edges import Edges
from skbm._training.solvers.base import Batch, Gradient
from skbm._utils.threads import Workers


def _average_hidden(graph: Graph, edges: Edges, states: np.ndarray) -> np.ndarray:
    """Uncoupled hidden units can give their probabilities, which is the same with less noise."""
    if not edges.couples_hidden:
        movable = np.zeros((states.shape[1] // layout.GROUP, graph.n_units), np.uint32)
        movable[:, edges.n_visible :] = 2**layout.GROUP - 1
        weights, biases = graph.weights.astype(np.float32), graph.biases.astype(np.float32)
        sums.relax(graph.start, graph.index, weights, biases, movable, states, 1, 0)
    return states


def states_of(chains: Chains, edges: Edges) -> np.ndarray:
    states = layout.unpack_columns(chains.on, edges.n_units)
    return _average_hidden(chains.graph, edges, states)


def clamped_phase(
    graph: Graph,
    edges: Edges,
    batch: Batch,
    schedule: Schedule,
    rng: np.random.Generator,
    workers: Workers,
) -> np.ndarray:
    values, n_visible = batch.values, edges.n_visible
    if not edges.couples_hidden and batch.filled is None:
        states = layout.padded(values.T, edges.n_units, layout.round_up(len(values), layout.GROUP))
        return _average_hidden(graph, edges, states)
    clamp = np.full((len(values), edges.n_units), np.nan, np.float32)
    clamp[:, :n_visible] = values
    initial = None
    if batch.filled is not None:
        # Gaps come first in a sweep, so the hidden units must suit them before it starts.
        settled = Batch(batch.filled, batch.shares, None)
        means = clamped_phase(graph, edges, settled, schedule, rng, workers)[:, : len(values)].T
        initial = rng.random(means.shape, np.float32) < means
    chains = Chains(graph, len(values), rng, clamp=clamp, initial=initial)
    chains.run(schedule, workers)
    if batch.filled is not None:
        batch.filled[:] = chains.states()[:, :n_visible]
    return states_of(chains, edges)


def contrast(
    edges: Edges, clamped: np.ndarray, shares: np.ndarray, free: np.ndarray, n_chains: int
) -> Gradient:
    split = clamped.shape[1]
    states = np.hstack([clamped, free])
    coefficients = np.zeros(states.shape[1], np.float32)
    coefficients[: len(shares)] = shares
    coefficients[split : split + n_chains] = -1 / n_chains
    weighted = states * coefficients
    products = np.zeros(len(edges), np.float32)
    kernels.edge_products(weighted, states, edges.first, edges.second, products)
    return Gradient(products, weighted.sum(axis=1), weighted[:, :split].sum(axis=1))
