"""Finds the machine in a Pipeline."""

from typing import Any

from sklearn.pipeline import Pipeline

from skbm._estimators.stored import StoredEstimator


def machine_in(estimator: Any, X: Any = None) -> tuple[Any, Any]:
    """The last of skbm's steps, and X as it reaches that step. Any other estimator is kept."""
    if not isinstance(estimator, Pipeline):
        return estimator, X
    own = [k for k, (_, step) in enumerate(estimator.steps) if isinstance(step, StoredEstimator)]
    if not own:
        raise TypeError("The Pipeline has no step from skbm.")
    reaches = own[-1] and X is not None
    return estimator[own[-1]], estimator[: own[-1]].transform(X) if reaches else X
