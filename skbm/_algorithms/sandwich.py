"""The covariance of a pairwise model's fitted edges, by the sandwich estimator (Godambe 1960).

For the pseudolikelihood it is H^-1 J H^-1. H is the objective's curvature, and J sums the squares
of the rows' gradients. The likelihood is a little more efficient, so this serves for its fits too.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import solve

from skbm._models.units.lateral import Lateral
from skbm._models.units.units import BINARY
from skbm._utils.matrices import as_dense
from skbm._utils.threads import SERIAL, slices

MOST_PARAMETERS = 6000  # their covariance then takes about a minute
_RIDGE = 1e-3  # of one row, since a shift of all the biases of a column changes nothing
_CELLS_IN_HAND = 2**22


class Sandwich:
    """``means`` are each unit's given the other columns. ``rows`` have NaN at missing cells.

    ``imputed`` has draws there, as training did. Those add noise to J, and no information to H.

    The parameters are the units' biases and then the ``edges``, which are two rows of scores.
    """

    def __init__(
        self,
        lateral: Lateral,
        edges: np.ndarray,
        rows: np.ndarray,
        imputed: np.ndarray,
        means: np.ndarray,
    ) -> None:
        self.lateral = lateral
        self.edges = edges
        self.means = means
        self.known = ~np.isnan(rows)
        self.residuals = np.nan_to_num(rows - means)
        self.errors = self.residuals @ lateral.scores
        scores = imputed @ lateral.scores
        self.drawn = scores - scores.mean(axis=0)
        self.centred = self.drawn * self.known[:, lateral.first_units]
        self.n_parameters = rows.shape[1] + edges.shape[1]

    def _gradients(self) -> Iterator[np.ndarray]:
        first, second = self.edges
        for part in slices(len(self.means), 1 + _CELLS_IN_HAND // self.n_parameters):
            errors = self.errors[part]
            centred = self.drawn[part]
            of_edges = errors[:, first] * centred[:, second] + errors[:, second] * centred[:, first]
            yield np.hstack([self.residuals[part], of_edges])

    def _add_curvature(self, column: int, curvature: np.ndarray) -> None:
        """Adds one column's Hessian: the covariance of its statistics, given the other columns."""
        visible = self.lateral.visible
        edges = self.edges
        units = np.flatnonzero(visible.column_of == column)
        end, touching = np.nonzero(self.lateral.owners[edges] == column)
        own_scores = as_dense(self.lateral.scores[units])[:, edges[end, touching]]
        statistics = np.hstack([np.eye(len(units)), own_scores])  # by (state, parameter)
        rows = np.flatnonzero(self.known[:, units[0]])
        chances = self.means[np.ix_(rows, units)]
        if visible.kinds[column] == BINARY:
            statistics = np.vstack([0 * statistics, statistics])
            chances = np.hstack([1 - chances, chances])
        others = self.centred[np.ix_(rows, edges[1 - end, touching])]
        factors = np.hstack([np.ones((len(rows), len(units))), others])
        parameters = np.append(units, visible.n_units + touching)
        for part in slices(len(rows), 1 + _CELLS_IN_HAND // statistics.size):
            deviations = statistics - (chances[part] @ statistics)[:, None]
            roots = np.sqrt(chances[part])[:, :, None] * deviations * factors[part, None]
            roots = roots.reshape(-1, len(parameters))
            curvature[np.ix_(parameters, parameters)] += roots.T @ roots

    def covariance(self) -> np.ndarray:
        """The covariance matrix of the edges' estimates."""
        curvature = _RIDGE * np.eye(self.n_parameters)
        for column in self.lateral.columns.tolist():
            SERIAL.map(int, [0])  # lets a cancelled call stop
            self._add_curvature(column, curvature)
        of_edges = np.eye(self.n_parameters)[:, self.lateral.visible.n_units :]
        influence = solve(curvature, of_edges, assume_a="pos")
        squares = sum(gradients.T @ gradients for gradients in self._gradients())
        return influence.T @ squares @ influence

    def lone_variances(self) -> np.ndarray:
        """For each pair of scores, about the variance of its edge if it alone were added."""
        information = (self.errors**2).T @ self.centred**2
        return 2 / (information + information.T + _RIDGE)
