"""A model's features: its hidden units, and for a table the columns themselves."""

from typing import Any, Self

import numpy as np

from skbm._columns.numbers.columns import Columns
from skbm._columns.numbers.passthrough import Passthrough
from skbm._training.plan import Plan
from skbm._training.table import Table


class Encoder:
    """``state`` holds plain values alone."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.passthrough = Passthrough(state["passthrough"]) if state["passthrough"] else None
        self.n_passed = len(self.passthrough.sources) if self.passthrough else 0

    @classmethod
    def fit(
        cls, table: Table, columns: Columns, plan: Plan, earlier: dict[str, Any] | None
    ) -> Self:
        """A model that trains on keeps its columns' features, so that later steps still suit them."""
        chosen = np.arange(len(columns.sizes))
        if (
            not plan.passthrough
        ):  # beside words, which would be too many, the other columns still pass
            beside_words = plan.request.passthrough is None and columns.reading == "counts"
            chosen = (
                np.setdiff1d(chosen, columns.groups.binary.columns) if beside_words else chosen[:0]
            )
        if not len(chosen) or (earlier and earlier["passthrough"]):
            return cls({"passthrough": earlier["passthrough"] if earlier and len(chosen) else None})
        return cls(
            {
                "passthrough": Passthrough.fit(
                    table.X, table.rows, table.weights, columns, chosen
                ).state
            }
        )
