"""The ending of a fit that was not for p(x), which waits until something needs it.

The estimator stores it as a dict, which gains the outcome. So running it adds no attribute, and the
biases as training left them stay for the next ``partial_fit``.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from skbm._estimators.fitted import Attributes
from skbm._modes.audit import Trouble
from skbm._modes.ending import Ending, Outcome

BIASES = "intercept_visible_"


class Deferred(NamedTuple):
    """A view of the stored dict."""

    state: dict[str, Any]

    @classmethod
    def new(cls, ending: Ending, trained_biases: np.ndarray, refuses: bool) -> Self:
        """An ending that has yet to run. With ``refuses``, a failed audit raises an error."""
        return cls({"ending": ending.state(), "trained_biases": trained_biases, "refuses": refuses})

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> Self | None:
        state = attributes.get("_deferred")
        return cls(state) if state else None

    @property
    def ending(self) -> Ending:
        return Ending.read(self.state["ending"])

    @property
    def refuses(self) -> bool:
        return self.state["refuses"]

    @property
    def has_run(self) -> bool:
        return "outcome" in self.state

    def record(self, outcome: Outcome, biases: np.ndarray) -> None:
        """Any thread that runs the ending gets the same outcome, and the first one's is kept."""
        trouble = outcome.verdict.trouble
        found = {
            "attributes": {BIASES: biases, "fidelity_": outcome.fidelity},
            "unedited_biases": biases.copy(),
            "trouble": trouble and trouble._asdict(),
        }
        self.state.setdefault("outcome", found)

    @property
    def attributes(self) -> Attributes:
        """The estimator's attributes that the ending has set."""
        return self.state["outcome"]["attributes"]

    @property
    def trouble(self) -> Trouble | None:
        found = self.state["outcome"]["trouble"]
        return Trouble(**found) if found else None

    @property
    def latest_biases(self) -> np.ndarray:
        return self.attributes[BIASES] if self.has_run else self.state["trained_biases"]

    @property
    def trained_biases(self) -> np.ndarray:
        """The biases from before calibration, plus any edit that the user has made since."""
        if not self.has_run:
            return self.state["trained_biases"]
        edits = self.attributes[BIASES] - self.state["outcome"]["unedited_biases"]
        return self.state["trained_biases"] + edits


class FromEnding:
    """An attribute that a deferred ending sets. A value that the user assigns hides it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None:
            return self
        if not Deferred.of(vars(estimator)):
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        return estimator._ended().attributes[self.name]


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
        if self.name == BIASES and Deferred.of(vars(estimator)):
            return estimator._ended().attributes[BIASES]
        return self.derive(estimator)

    def __set__(self, estimator: Any, value: Any) -> None:
        if self.source in vars(estimator):
            raise AttributeError(f"{self.name} is read from {self.source}. Assign that instead.")
        vars(estimator)[self.name] = value
