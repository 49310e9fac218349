"""How every estimator is pickled, listed and displayed."""

import inspect
from contextvars import ContextVar
from typing import Any

from scipy import sparse
from sklearn.base import BaseEstimator

from skbm._estimators.migration import migrate
from skbm._utils.storage import stamped, unstamped

_displaying = ContextVar("displaying", default=False)


class StoredEstimator(BaseEstimator):
    """``_held`` is a box for whatever is derived from the stored state, and is never stored."""

    def _is_computed(self, name: str) -> bool:
        """Whether it is a fitted attribute that takes work to read."""
        is_fitted_attribute = name.endswith("_") and not name.startswith("_")
        on_class = inspect.getattr_static(type(self), name, None)
        return is_fitted_attribute and name not in vars(self) and hasattr(on_class, "__get__")

    def __dir__(self) -> list[str]:
        """scikit-learn's own reads every attribute, to see whether it exists."""
        lists_computed = "n_features_in_" in vars(self) and not _displaying.get()
        return [
            name
            for name in object.__dir__(self)
            if (lists_computed if self._is_computed(name) else hasattr(self, name))
        ]

    def _get_fitted_attr_html(self, *args: Any, **kwargs: Any) -> Any:
        """A notebook's display reads whatever ``dir`` lists."""
        token = _displaying.set(True)
        try:
            return super()._get_fitted_attr_html(*args, **kwargs)
        finally:
            _displaying.reset(token)

    def _get_params_html(self, *args: Any, **kwargs: Any) -> Any:
        """scikit-learn compares each parameter with its default, which fails on a sparse mask."""
        params = self.get_params(deep=False)
        masks = {name: repr(value) for name, value in params.items() if sparse.issparse(value)}
        shown = type(self)(**params | masks) if masks else self
        return BaseEstimator._get_params_html(shown, *args, **kwargs)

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
