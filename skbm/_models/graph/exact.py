"""Sums over the units of a graph: exact if few are coupled, else by mean field."""

import numpy as np
from scipy.special import entr

from skbm._kernels import layout, sums
from skbm._models.graph.graph import Graph
from skbm._models.interface import Marginals
from skbm._models.listing import MAX_LISTED, StateSum, is_affordable, units_to_list
from skbm._utils.threads import Workers

MAX_LISTED_PER_ROW = 12  # about a millisecond
MAX_LISTED_IF_INCOMPLETE = 14  # as cheap as the chains that would replace it


def mean_field(
    graph: Graph, values: np.ndarray, free: np.ndarray, max_passes: int = 200
) -> tuple[np.ndarray, np.ndarray]:
    """The lower bound -<E> + entropy on each row's log sum, and the means that reach it.

    ``free`` marks the cells to infer, which start from what ``values`` holds there.
    """
    n_columns = layout.round_up(len(values), layout.GROUP)
    means = layout.padded(values.T, graph.n_units, n_columns, dtype=np.float64)
    arrays = graph.start, graph.index, graph.weights, graph.biases
    sums.relax(*arrays, layout.pack(free), means, max_passes, 1e-9)
    means = means[:, : len(values)]
    terms = means * (graph.matrix @ means / 2 + graph.biases[:, None])
    terms += np.where(free.T, entr(means) + entr(1 - means), 0)
    return terms.sum(axis=0) - graph.offset, means.T


def log_partition(graph: Graph, workers: Workers) -> float | None:
    """None if the graph is too large."""
    listed = units_to_list(graph.matrix, MAX_LISTED)
    if listed is None or not is_affordable(len(listed), graph.n_units):
        return None
    states = StateSum(graph.matrix[listed].toarray(), listed)
    return states.log_total(graph.biases, workers) - graph.offset


def marginals(graph: Graph, clamps: np.ndarray) -> Marginals:
    """Writes the means into ``clamps``."""
    log_weights = np.full(len(clamps), np.nan)
    for row, clamp in enumerate(clamps):
        rest = graph.given(clamp)
        listed = units_to_list(rest.matrix, MAX_LISTED_IF_INCOMPLETE)
        if listed is not None:
            states = StateSum(rest.matrix[listed].toarray(), listed)
            totals, means = states.log_totals_and_means(rest.biases[None])
            log_weights[row] = totals[0] - rest.offset
            clamp[np.isnan(clamp)] = means[0]
    return Marginals(log_weights, clamps)


class Conditional:
    """Inference for rows that leave the same units free."""

    def __init__(self, graph: Graph, free: np.ndarray) -> None:
        self.graph = graph
        self.free = free
        among_free = graph.matrix[free][:, free]
        listed = units_to_list(among_free, MAX_LISTED_PER_ROW)
        self.states = None if listed is None else StateSum(among_free[listed].toarray(), listed)
        self.row_cost = 2.0 * len(graph.index) + 10 * graph.n_units
        if self.states:
            self.row_cost += 2 * self.states.n_states * self.states.state_cost
        else:
            self.row_cost *= 10

    def infer(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log sum of exp(-E), and the free units' means, for each row of known values."""
        graph = self.graph
        free = self.free
        values = np.zeros((len(known), graph.n_units))
        values[:, ~free] = known
        if self.states is None:
            bounds, means = mean_field(graph, values, np.broadcast_to(free, values.shape))
            return bounds, means[:, free]
        fields = (graph.matrix @ values.T).T
        totals, means = self.states.log_totals_and_means((fields + graph.biases)[:, free])
        return totals + (values * (fields / 2 + graph.biases)).sum(axis=1) - graph.offset, means
