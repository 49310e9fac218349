"""The units that are left free when others are known: exactly if few are coupled, or mean field."""

import numpy as np
from scipy.special import entr

from skbm._inference.ais import Estimate, GraphPath, walk_forward
from skbm._inference.chains import Chains
from skbm._inference.exact import StateSum, units_to_list
from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._kernels import layout, sums
from skbm._utils.threads import SERIAL

MAX_LISTED_PER_ROW = 12
MAX_LISTED_WITH_GAPS = 14  # as cheap as the chains that would replace it
_MAX_PASSES = 200
_TOLERANCE = 1e-9


def mean_field(graph: Graph, values: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower bound -<E> + entropy on each row's log sum, and the means that reach it.

    ``free`` marks the cells to infer, which start from what ``values`` holds there.
    """
    n_columns = layout.round_up(len(values), layout.GROUP)
    means = layout.padded(values.T, graph.n_units, n_columns, dtype=np.float64)
    arrays = graph.start, graph.index, graph.weights, graph.biases
    sums.relax(*arrays, layout.pack(free), means, _MAX_PASSES, _TOLERANCE)
    means = means[:, : len(values)]
    terms = means * (graph.matrix @ means / 2 + graph.biases[:, None])
    terms += free.T * (entr(means) + entr(1 - means))
    return terms.sum(axis=0) - graph.offset, means.T


def sum_over(graph: Graph, base: np.ndarray) -> tuple[float, np.ndarray]:
    """log Z and the units' means: exact, or from a short AIS run with fixed random numbers."""
    listed = units_to_list(graph.matrix, MAX_LISTED_WITH_GAPS)
    if listed is not None:
        states = StateSum(graph.matrix[listed].toarray(), listed)
        totals, means = states.log_totals_and_means(graph.biases[None])
        return totals[0] - graph.offset, means[0]
    path, rng = GraphPath(graph, base), np.random.default_rng(0)
    initial, log_weights = walk_forward(path, layout.GROUP, 60, rng, SERIAL)
    chains = Chains(graph, layout.GROUP, rng, initial=initial)
    draws = np.empty((100, *chains.on.shape), np.uint32)
    chains.run(Schedule.constant(1, len(draws)), SERIAL, draws=draws)
    # Half a count on either side keeps a rare value's probability from being 0.
    on = np.bitwise_count(draws[:, 0, : graph.n_units]).sum(axis=0)
    means = (on + 0.5) / (len(draws) * layout.GROUP + 1)
    return path.log_z_base + Estimate.of(log_weights).log_mean, means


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
        """For each row of known values: the log sum of exp(-E), and the free units' means."""
        graph, free = self.graph, self.free
        values = np.zeros((len(known), graph.n_units))
        values[:, ~free] = known
        if self.states is None:
            bounds, means = mean_field(graph, values, np.broadcast_to(free, values.shape))
            return bounds, means[:, free]
        fields = (graph.matrix @ values.T).T
        totals, means = self.states.log_totals_and_means((fields + graph.biases)[:, free])
        return totals + (values * (fields / 2 + graph.biases)).sum(axis=1) - graph.offset, means
