"""The exact gradient, from a table of every state.

d log p / d w_ij = <s_i s_j> with the rows clamped - <s_i s_j> under the model (Ackley, Hinton and
Sejnowski 1985).
"""

import numpy as np
from scipy.special import logsumexp, softmax

from skbm._models.graph.edges import Edges
from skbm._models.graph.graph import Graph
from skbm._models.graph.statistics import Batch, Gradient
from skbm._models.listing import all_log_weights, all_states
from skbm._models.units.categorical import Categorical
from skbm._models.units.units import Units
from skbm._utils.checks import check_size

MAX_UNITS = 20


def _moments(table: np.ndarray, n_units: int) -> np.ndarray:
    """The sum of table[s] s s', through the two halves of s so that no state is written out."""
    left, right = (all_states(n).astype(float) for n in (n_units // 2, n_units - n_units // 2))
    table = table.reshape(len(left), len(right))
    across = left.T @ table @ right
    within_left = left.T * table.sum(axis=1) @ left
    within_right = right.T * table.sum(axis=0) @ right
    return np.vstack([np.hstack([within_left, across]), np.hstack([across.T, within_right])])


def _codes(bits: np.ndarray) -> np.ndarray:
    return bits.astype(np.int64) @ (1 << np.arange(bits.shape[1])[::-1])


def _over_completions(batch: Batch, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gives each row's share to its completions, in proportion to their probability."""
    values = batch.values
    visible = Units.of_bits(batch.values.shape[1])
    patterns = _codes(np.isnan(values)) << visible.n_units | _codes(values == 1)
    _, firsts, copies = np.unique(patterns, return_index=True, return_inverse=True)
    counts = visible.count_completions(values[firsts])
    n_bytes = 16 * counts.sum() * visible.n_units
    check_size(n_bytes, "solver='exact' with so many missing values", "Use 'pcd'.")
    completions = visible.list_completions(values[firsts])
    choice = Categorical(firsts, np.arange(len(completions)), counts)
    shares = np.bincount(copies, batch.shares).repeat(counts)
    return completions, shares * choice.mean(log_weights[_codes(completions)])


def exact_gradient(graph: Graph, edges: Edges, batch: Batch) -> Gradient:
    n_visible = edges.n_visible
    n_units = edges.n_units
    log_weights = all_log_weights(graph.matrix.toarray(), graph.biases).reshape(2**n_visible, -1)
    values = batch.values
    shares = batch.shares
    if batch.imputed is not None:
        values, shares = _over_completions(batch, logsumexp(log_weights, axis=1))
    data = np.bincount(_codes(values), shares, 2**n_visible)
    clamped = _moments(data[:, None] * softmax(log_weights, axis=1), n_units)
    difference = clamped - _moments(softmax(log_weights), n_units)
    return Gradient(
        difference[edges.first, edges.second], difference.diagonal(), clamped.diagonal()
    )
