"""What one run of training leaves for the next, and the lighter form that an ordinary fit stores.

Adam's two moments are as large as the weights. A fit that has run to its end needs no momentum. It
keeps the second moments as a product of row and column means, as Adafactor does (Shazeer and Stern
2018), so that a later ``partial_fit`` still starts with steps of the right size.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from skbm._training.plan import Plan

State = dict[str, Any]  # named numbers and arrays, which pickle without private classes


class Memory(NamedTuple):
    """An epoch's random numbers follow from ``seed`` and ``n_epochs`` alone."""

    seed: int
    learner: State  # of the trainer and of its chains
    n_epochs: int = 0
    n_updates: int = 0  # under this optimiser
    optimizer: str | None = None
    n_rows: float = 0.0  # counting a weight as that many repeats
    totals: np.ndarray | float = 0.0  # of those rows; see ``Dataset.totals``
    modes: State | None = None
    n_clustered: float | None = None  # what ``n_rows`` was when those modes were found
    class_shifts: np.ndarray | None = None  # that ``class_weight`` added to the label's biases
    imputations: State | None = None

    @classmethod
    def first(cls, seed: int) -> Self:
        return cls(seed, {})

    def state(self, plan: Plan) -> State:
        if plan.end.keeps_memory:
            return self._asdict()
        learner = dict(self.learner)
        if not plan.has_persistent_chains:
            learner.pop("chains")
            learner.pop("betas", None)
        moments = learner.get("weight_moments", np.zeros(0))
        if moments.ndim == 3 and moments.size:  # a layered machine's, by (visible, moment, hidden)
            powers = learner.pop("weight_moments")[:, 1].astype(np.float64)
            mean_power = max(powers.mean(), np.finfo(float).tiny)
            learner["row_powers"] = powers.mean(axis=1)
            learner["column_shares"] = powers.mean(axis=0) / mean_power
        return self._replace(learner=learner)._asdict()

    @classmethod
    def read(cls, state: State) -> Self:
        """Reads a stored memory, and expands its moments to one for every weight."""
        memory = cls(**state)
        learner = memory.learner
        if "row_powers" not in learner:
            return memory
        powers = np.outer(learner["row_powers"], learner["column_shares"]).astype(np.float32)
        moments = np.stack([np.zeros_like(powers), powers], axis=1)
        return memory._replace(learner=learner | {"weight_moments": moments})
