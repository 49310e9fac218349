"""How every estimator is pickled."""

from typing import Any

from sklearn.base import BaseEstimator

from skbm._estimators.migration import migrate
from skbm._utils.storage import stamped, unstamped


class StoredEstimator(BaseEstimator):
    """``_held`` is a box for whatever is derived from the stored state, and is never stored."""

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_seeds" in state:  # it changes in place, so a shallow copy must not share it
            state["_seeds"] = dict(state["_seeds"])
        state.pop("_held", None)
        return stamped(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state, found = unstamped(state)
        super().__setstate__(state | ({"_held": [None]} if "_base" in state else {}))
        migrate(self, found)
