"""Removes units whose best value follows from their neighbours', and keeps the lowest energy."""

import time

import numpy as np
from scipy import sparse

from skbm._models.graph.graph import Graph


class Reduction:
    """A unit with field f adds max(f, 0) to -E. With two neighbours at most, that is quadratic.

    So it is with three, where flipping every unit changes nothing, as in a cut.
    """

    def __init__(self, graph: Graph, deadline: float) -> None:
        self.whole = graph
        self.removed = list[tuple[int, float, dict[int, float]]]()
        self._rows: dict[int, dict[int, float]] = {}  # of the units that were touched
        self._biases = graph.biases.tolist()
        self._offset = graph.offset
        alive = np.ones(graph.n_units, bool)
        for most in 2, 3:
            degrees = np.diff(graph.start)
            degrees[list(self._rows)] = list(map(len, self._rows.values()))
            pending = np.flatnonzero(alive & (degrees <= most)).tolist()
            while pending and time.perf_counter() < deadline:
                unit = pending.pop()
                if not alive[unit]:
                    continue
                row = self._row(unit)
                if len(row) <= most and self._remove(unit, row):
                    alive[unit] = False
                    pending += row
        self.kept = np.flatnonzero(alive)
        self.graph = self._rest(alive) if self.removed else graph

    def _row(self, unit: int) -> dict[int, float]:
        if unit not in self._rows:
            edges = slice(*self.whole.start[unit : unit + 2])
            pairs = self.whole.index[edges].tolist(), self.whole.weights[edges].tolist()
            self._rows[unit] = dict(zip(*pairs, strict=True))
        return self._rows[unit]

    def _remove(self, unit: int, row: dict[int, float]) -> bool:
        terms = [self._biases[unit]]
        others = list(row)
        for weight in row.values():
            terms += [field + weight for field in terms]
        terms = [max(field, 0.0) for field in terms]
        for bit in (1, 2, 4)[: len(row)]:  # from values to the coefficients of products
            terms = [term - terms[k ^ bit] if k & bit else term for k, term in enumerate(terms)]
        if len(row) == 3 and terms[7]:
            return False
        self.removed.append((unit, self._biases[unit], row))
        self._offset -= terms[0]
        for k, other in enumerate(others):
            self._biases[other] += terms[1 << k]
            edges = self._row(other)
            del edges[unit]
            for j, third in enumerate(others):
                if j == k:
                    continue
                weight = edges.pop(third, 0.0) + terms[1 << k | 1 << j]
                if weight:
                    edges[third] = weight
        return True

    def _rest(self, alive: np.ndarray) -> Graph:
        untouched = alive.copy()
        untouched[list(self._rows)] = False
        entries = [
            (unit, *edge) for unit, row in self._rows.items() if alive[unit] for edge in row.items()
        ]
        first, second, weights = np.reshape(entries, (-1, 3)).T
        matrix = sparse.csr_array(
            (weights, (first.astype(int), second.astype(int))), self.whole.matrix.shape
        )
        matrix = (matrix + sparse.diags_array(untouched * 1.0) @ self.whole.matrix).tocsr()[alive][
            :, alive
        ]
        matrix.sort_indices()
        return Graph(matrix, np.array(self._biases)[alive], self._offset)

    def restore(self, states: np.ndarray) -> np.ndarray:
        columns = np.zeros((self.whole.n_units, len(states)), np.int8)
        columns[self.kept] = states.T
        for unit, bias, row in reversed(self.removed):
            columns[unit] = (
                sum((weight * columns[other] for other, weight in row.items()), bias) > 0
            )
        return columns.T
