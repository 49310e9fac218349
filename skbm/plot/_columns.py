"""Pictures of a model whose columns have names."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.pipelines import machine_in
from skbm._frames import fields
from skbm._frames.cells import Cells, as_table, read_cells
from skbm._utils.checks import Seed, as_floats, check_count
from skbm._utils.validation import column_names
from skbm.plot._display import Display, panels

_LONGEST_LABEL = 32
_MOST_BARS = 10
_MOST_PANELS = 24


def shortened(label: Any) -> str:
    text = f"{label:.4g}" if isinstance(label, float) else str(label)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _named_weights(estimator: Any, names: Sequence[Any]) -> tuple[np.ndarray, list[str]]:
    """A weight for each bit and category, and for a number its slope for a standard deviation."""
    fitted = estimator._fitted(calibrated=False)
    columns = fitted.columns
    weights = []
    labels = []
    means = columns.visible.mean(fitted.model.base[: columns.visible.n_units])
    names = columns.with_part_names(names)
    for column, (name, kind) in enumerate(zip(names, columns.kinds, strict=True)):
        units = columns.units_of(column)
        own = estimator.components_[:, units]
        shares = means[units]
        field = columns.field(column)
        values = columns.codes_of(column) if kind == "categorical" else np.ones(1)
        if kind == "categorical":
            own = own - (own @ shares / shares.sum())[:, None]
        if kind == "skipped":
            continue
        if kind == "ordinal":
            scores = columns.ordinals[column].scores
            slopes = np.ones(len(shares)) / len(shares) if columns.ordered else shares * scores
            own = (own @ slopes)[:, None]
            labels.append(f"higher {name}")
        elif "levels" in field or len(values) > 1:
            texts = map(shortened, list(fields.decode(values, field)))
            labels += [
                f"{name} is rare or blank" if "levels" in field and code < 0 else f"{name} = {text}"
                for code, text in zip(values, texts, strict=True)
            ]
        else:
            labels.append(str(name))
        weights.append(own)
    return np.hstack(weights), labels


class ColumnWeightsDisplay(Display):
    """The strongest columns, categories or words of each of some hidden units.

    Parameters
    ----------
    weights : array-like of shape (n_units, n_labels)
    labels : sequence of str
    n_labels : int, default=8
        How many to show for each unit.

    Attributes
    ----------
    axes_ : list of matplotlib.axes.Axes
    """

    def __init__(self, weights: ArrayLike, labels: Sequence[Any], *, n_labels: int = 8) -> None:
        self.weights = np.atleast_2d(as_floats(weights, "weights"))
        self.labels = labels
        self.n_labels = check_count(n_labels, "n_labels")
        if self.weights.shape[1] != len(labels) or not self.weights.size:
            raise ValueError(f"weights must have a column for each of the {len(labels)} labels.")
        self._size = 11, 0.28 * (self.n_labels + 1) * math.ceil(len(self.weights) / 3)

    def _draw(self, ax: Axes) -> None:
        self.axes_ = panels(ax, len(self.weights), 3)
        for panel, weights in zip(self.axes_, self.weights, strict=True):
            order = np.argsort(-abs(weights))[: self.n_labels][::-1]
            panel.barh(
                range(len(order)), weights[order], color=np.where(weights[order] > 0, "C3", "C0")
            )
            labels = [shortened(self.labels[k]) for k in order]
            panel.set_yticks(range(len(order)), labels, parse_math=False, size="small")

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        feature_names: Sequence[Any] | None = None,
        n_units: int = 6,
        n_labels: int = 8,
        ax: Axes | None = None,
    ) -> Self:
        """Plot the strongest hidden units of a fitted machine.

        Parameters
        ----------
        estimator : RBM, BoltzmannMachine or RBMClassifier
        feature_names : sequence of str, optional
            Such as a vectorizer's words. By default, those of a Pipeline's earlier steps, or the
            names that ``fit`` saw.
        n_units : int, default=6
        n_labels, ax
            As for the class and for ``plot``.

        Returns
        -------
        ColumnWeightsDisplay
        """
        given = estimator
        estimator = machine_in(estimator)[0]
        check_is_fitted(estimator)
        if feature_names is None and given is not estimator and given[0] is not estimator:
            before = given[: [step for _, step in given.steps].index(estimator)]
            with contextlib.suppress(AttributeError):  # not every step has names
                feature_names = before.get_feature_names_out()
        names = column_names(estimator).tolist() if feature_names is None else feature_names
        if len(names) != estimator.n_features_in_:
            raise ValueError(
                f"feature_names must have {estimator.n_features_in_} names; got {len(names)}."
            )
        weights, labels = _named_weights(estimator, names)
        order = np.argsort(-np.linalg.norm(weights, axis=1))[: check_count(n_units, "n_units")]
        return cls(weights[order], labels, n_labels=n_labels).plot(ax)


def _draw_marginals(ax: Axes, real: Cells, sampled: Cells) -> None:
    sides = real.known.tolist(), sampled.known.tolist()
    values = list(dict.fromkeys(sides[0] + sides[1]))
    if real.kind == "label" or len(values) <= _MOST_BARS:
        shares = {
            value: [side.count(value) / max(len(side), 1) for side in sides]
            for value in values[:1000]
        }
        shown = sorted(shares, key=lambda value: shares[value])[-_MOST_BARS:]
        shown = shown if real.kind == "label" else sorted(shown)
        for side, label in enumerate(("real", "sampled")):
            ax.barh(
                np.arange(len(shown)) + 0.2 - 0.4 * side,
                [shares[v][side] for v in shown],
                0.4,
                label=label,
            )
        ax.set_yticks(
            range(len(shown)), [shortened(v)[:16] for v in shown], parse_math=False, size="x-small"
        )
        return
    numbers = [cells.known / (86_400 if real.kind == "time" else 1) for cells in (real, sampled)]
    edges = np.histogram_bin_edges(
        numbers[0], min(len(values), 30), (numbers[0].min(), np.quantile(numbers[0], 0.995))
    )
    for side, label in zip(numbers, ("real", "sampled"), strict=True):
        ax.stairs(np.histogram(side, edges)[0] / max(len(side), 1), edges, label=label)
    if real.kind == "time":
        ax.xaxis_date()
        ax.tick_params("x", labelrotation=30)


class MarginalsDisplay(Display):
    """Each column's distribution in real rows and in sampled ones, for up to 24 columns.

    Parameters
    ----------
    real, sampled : array-like or data frame of shape (n_rows, n_columns)

    Attributes
    ----------
    axes_ : list of matplotlib.axes.Axes
    """

    def __init__(self, real: Any, sampled: Any) -> None:
        tables = [as_table(rows) for rows in (real, sampled)]
        if tables[0].shape[1] != tables[1].shape[1]:
            raise ValueError("real and sampled must have the same columns.")
        names = getattr(real, "column_names", getattr(real, "columns", range(tables[0].shape[1])))
        columns = zip(
            names,
            *([cells.as_times() for cells in read_cells(table)] for table in tables),
            strict=True,
        )
        self._columns = [each for each in columns if len(each[1].known) and len(each[2].known)][
            :_MOST_PANELS
        ]
        self._size = 12, 2.2 * math.ceil(len(self._columns) / 4)

    def _draw(self, ax: Axes) -> None:
        self.axes_ = panels(ax, len(self._columns), 4)
        for panel, (name, real, sampled) in zip(self.axes_, self._columns, strict=True):
            _draw_marginals(panel, real, sampled)
            panel.set_title(shortened(name), parse_math=False, size="medium")
        self.axes_[0].legend(fontsize="small")

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        n_samples: int = 2000,
        *,
        random_state: Seed = None,
        ax: Axes | None = None,
    ) -> Self:
        """Plot the columns of X against a fitted machine's samples.

        Parameters
        ----------
        estimator : estimator with ``sample``
        X : array-like or data frame of shape (n_rows, n_features)
        n_samples : int, default=2000
        random_state : int, RandomState or Generator, optional
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        MarginalsDisplay
        """
        estimator, X = machine_in(estimator, X)
        drawn = estimator.sample(n_samples, random_state=random_state)
        return cls(X, drawn[0] if isinstance(drawn, tuple) else drawn).plot(ax)
