"""The gradient of sum_i log p(v_i | the others) (Besag 1975). It needs no sampling."""

import numpy as np

from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._kernels import gradient as kernels
from skbm._kernels import layout, sums
from skbm._training.solvers.base import Batch, Gradient, Solver
from skbm._training.solvers.phases import clamped_phase
from skbm._utils.threads import Workers, slices

_ROWS_IN_CACHE = 512


class PseudolikelihoodSolver(Solver):
    def gradient(
        self,
        graph: Graph,
        batch: Batch,
        rng: np.random.Generator,
        workers: Workers,
    ) -> Gradient:
        edges, weights = self.edges, graph.weights.astype(np.float32)
        values, shares = batch.values, batch.shares
        if batch.filled is not None:
            clamped_phase(graph, edges, batch, Schedule.constant(1, 3), rng, workers)
            values = batch.filled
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
