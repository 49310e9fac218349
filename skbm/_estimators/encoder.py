"""A model's features: its hidden units, and then the plain features of the columns."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from skbm._coding.columns import Columns
from skbm._coding.plain.features import PlainFeatures
from skbm._coding.survey import Survey
from skbm._models.affine import Affine
from skbm._models.interface import Model
from skbm._models.rectifier import Rectifier, spread_thresholds
from skbm._training.dataset import Dataset
from skbm._training.plan import Plan
from skbm._utils.matrices import Matrix, as_dense

LOGISTIC = {"rectifier": None, "usual_total": 0.0, "plain": None}
_ROWS_FOR_MOMENTS = 2000


def with_means_for_missing(model: Model, values: Matrix) -> np.ndarray:
    values = as_dense(values)
    visible = model.visible
    means = visible.mean(model.base[: visible.n_units])[: values.shape[1]]
    return np.where(np.isnan(values), means.astype(values.dtype), values)


def unit_inputs(model: Model, values: Matrix, has_missing: bool, usual_total: float) -> Matrix:
    """What rectified units read. A missing value counts as its unit's mean.

    With a ``usual_total``, a long document or a bold image is scaled down, since the noise of a sum
    grows as the root of its terms.
    """
    values = with_means_for_missing(model, values) if has_missing else values
    if not usual_total:
        return values
    scales = np.sqrt((1 + usual_total) / (1 + abs(values).sum(axis=1))).astype(values.dtype)
    if sparse.issparse(values):
        return sparse.diags_array(scales) @ values
    return values * scales[:, None]


def timeless_weights(model: Any, columns: Columns) -> np.ndarray:
    """The weights with those of times set to zero, since later times lie beyond the training's."""
    weights = model.weights.copy()
    for timeline in columns.timelines:
        weights[columns.units_of(timeline.column)] = 0
    return weights


def _fit_rectifier(
    model: Any,
    dataset: Dataset,
    columns: Columns,
    plan: Plan,
    usual_total: float,
    earlier: dict[str, Any] | None,
) -> Rectifier:
    some = dataset.sample(_ROWS_FOR_MOMENTS, np.random.default_rng(0))
    up = Affine(timeless_weights(model, columns), model.hidden_bias, np.float32)
    blocks = (some.read(part, graded=True) for part in some.parts())
    fields = np.vstack(
        [up(unit_inputs(model, b, dataset.has_missing, usual_total)) for b in blocks]
    )
    thresholds = spread_thresholds(
        model.n_hidden, plan.features.threshold_mean, plan.features.threshold_spread
    )
    before = Rectifier(**earlier) if earlier and plan.streaming else None
    return Rectifier.fit(fields, some.weights, thresholds, plan.features.variance, before)


class Encoder:
    """``state`` holds plain values alone."""

    def __init__(self, state: dict[str, Any], columns: Columns) -> None:
        self.state = state
        self.rectifier = Rectifier(**state["rectifier"]) if state["rectifier"] else None
        self.plain = PlainFeatures(state["plain"], columns) if state["plain"] else None
        self.n_plain = self.plain.n_features if self.plain else 0

    @classmethod
    def fit(
        cls, model: Model, dataset: Dataset, columns: Columns, plan: Plan, earlier: dict[str, Any]
    ) -> Self:
        """A model that trains on keeps its plain features, so that later steps suit them."""
        state: dict[str, Any] = dict(LOGISTIC)
        if plan.features.activation == "rectified":
            if columns.reading != "table":
                usual = model.visible.mean(model.base[: model.visible.n_units])
                state["usual_total"] = float(usual.sum())
            state["rectifier"] = _fit_rectifier(
                model, dataset, columns, plan, state["usual_total"], earlier["rectifier"]
            )._asdict()
        if plan.features.passthrough:
            survey = Survey(dataset.X, dataset.rows, dataset.weights)
            state["plain"] = (
                earlier["plain"] or PlainFeatures.fit(survey, columns, dataset.has_missing).state
            )
        return cls(state, columns)
