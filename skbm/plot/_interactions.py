"""The edges between columns, as a graph."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from skbm._estimators.interactions import Interactions
from skbm._estimators.pipelines import machine_in
from skbm._utils.checks import check_count
from skbm.plot._columns import shortened
from skbm.plot._display import Display

_MOST_COLUMNS = 200
_SURE = 1.96  # standard errors
_WIDEST_LINE = 5


def _order(weights: np.ndarray) -> np.ndarray:
    """An order of the columns that puts closely tied ones side by side."""
    if len(weights) < 3:
        return np.arange(len(weights))
    distances = squareform(abs(weights).max() - abs(weights), checks=False)
    return leaves_list(linkage(distances, "average", optimal_ordering=True))


class InteractionsDisplay(Display):
    """The columns round a circle, joined by their strongest edges.

    A positive edge is red, a negative one blue, and one to a categorical column grey. Its width
    follows its weight. With standard errors, an edge whose 95% interval holds zero is left out.

    Parameters
    ----------
    interactions : Interactions
        Of at most 200 columns.
    n_edges : int, optional
        The most to draw. By default, three for each column.

    Attributes
    ----------
    edges_ : ndarray of shape (n_drawn, 2)
        The columns at their ends.
    lines_ : matplotlib.collections.LineCollection
    """

    _size = 7, 7

    def __init__(self, interactions: Interactions, *, n_edges: int | None = None) -> None:
        n_columns = len(interactions.names)
        if n_columns > _MOST_COLUMNS:
            raise ValueError(
                f"interactions has {n_columns:,} columns, and the limit is {_MOST_COLUMNS}. Use "
                "CouplingDisplay, which draws a heat map."
            )
        self.interactions = interactions
        self.n_edges = 3 * n_columns if n_edges is None else check_count(n_edges, "n_edges")

    def _chosen_edges(self) -> np.ndarray:
        found = self.interactions
        least = 0 if found.stderr is None else _SURE * found.stderr
        edges = np.argwhere(np.triu(abs(found.weights) > least))
        return edges[np.argsort(abs(found.weights[tuple(edges.T)]))[-self.n_edges :]]

    def _draw(self, ax: Axes) -> None:
        found = self.interactions
        degrees = 360 * np.argsort(_order(found.weights)) / len(found.names)
        points = np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
        self.edges_ = self._chosen_edges()
        weights = found.weights[tuple(self.edges_.T)]
        colours = np.where(weights > 0, "C3", "C0")
        self.lines_ = LineCollection(
            list(points[self.edges_]),
            linewidths=_WIDEST_LINE * abs(weights) / abs(weights).max(initial=1e-300),
            colors=np.where(found.signed[self.edges_].all(axis=1), colours, "0.5").tolist(),
            alpha=0.8,
        )
        ax.add_collection(self.lines_)
        ax.scatter(*points.T, color="white", edgecolors="black", zorder=3)
        for name, point, angle in zip(found.names, points, degrees, strict=True):
            on_left = point[0] < 0
            ax.text(
                1.05 * point[0],
                1.05 * point[1],
                shortened(name),
                rotation=angle - 180 * on_left,
                rotation_mode="anchor",
                ha="right" if on_left else "left",
                va="center",
                size=min(10, 900 / len(points)),
                parse_math=False,
            )
        ax.set(xlim=(-1.4, 1.4), ylim=(-1.4, 1.4), aspect="equal")
        ax.set_axis_off()

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any = None, *, n_edges: int | None = None, ax: Axes | None = None
    ) -> Self:
        """Plot a fitted machine's ``interactions``.

        Parameters
        ----------
        estimator : BoltzmannMachine or RBM
        X : array-like or data frame of shape (n_rows, n_features), optional
            The training rows, for the standard errors.
        n_edges, ax
            As for the class and for ``plot``.

        Returns
        -------
        InteractionsDisplay
        """
        estimator, X = machine_in(estimator, X)
        return cls(estimator.interactions(X), n_edges=n_edges).plot(ax)
