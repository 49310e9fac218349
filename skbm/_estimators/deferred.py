"""The finish of a fit that was not for p(x), which waits until something needs it.

Its state is a dict in ``_unfinished``, which gains an "outcome". So running it adds no attribute
to the estimator, and the biases as training left them stay for the next ``partial_fit``.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from skbm._estimators.fitted import Attributes

BIASES = "intercept_visible_"
FINISHED = BIASES, "fidelity_"


class Finished:
    """An attribute that the finish sets. A value that the user assigns hides it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None:
            return self
        if not vars(estimator).get("_unfinished"):
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        return estimator._finish()[self.name]


class StoredOrDerived:
    """A weight that one form of a model stores, and another reads from its attribute ``source``."""

    def __init__(self, source: str, derive: Callable[[Any], Any]) -> None:
        self.source = source
        self.derive = derive
        self.name = derive.__name__

    @classmethod
    def read_from(cls, source: str) -> Callable[[Callable[[Any], Any]], Self]:
        return partial(cls, source)

    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None:
            return self
        if self.name in vars(estimator):
            return vars(estimator)[self.name]
        if self.name == BIASES and vars(estimator).get("_unfinished"):
            return estimator._finish()[BIASES]
        return self.derive(estimator)

    def __set__(self, estimator: Any, value: Any) -> None:
        if self.source in vars(estimator):
            raise AttributeError(f"{self.name} is read from {self.source}. Assign that instead.")
        vars(estimator)[self.name] = value


def is_waiting(attributes: Attributes) -> bool:
    """Whether the visible biases still lack their finish."""
    deferred = attributes["_unfinished"]
    return bool(deferred) and "outcome" not in deferred and BIASES not in attributes


def with_latest_biases(attributes: Attributes) -> Attributes:
    if not (deferred := attributes["_unfinished"]):
        return attributes
    return {BIASES: deferred.get("outcome", deferred)[BIASES]} | attributes


def with_trained_biases(attributes: Attributes) -> Attributes:
    """As if the finish had never run, but with any edit that the user made to its result."""
    if not (deferred := attributes["_unfinished"]):
        return attributes
    outcome = deferred.get("outcome")
    edits = outcome[BIASES] - outcome["unedited"] if outcome else 0
    return {BIASES: deferred[BIASES] + edits} | attributes
