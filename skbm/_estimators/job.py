"""What one call of ``fit`` has to learn from, once X is read."""

from dataclasses import dataclass, field
from typing import Any

from skbm._coding.columns import Columns
from skbm._training.dataset import Dataset
from skbm._training.request import Request
from skbm._utils.threads import Workers


@dataclass(frozen=True)
class Job:
    dataset: Dataset
    validation: Dataset | None
    request: Request
    columns: Columns
    seed: int
    resume: bool  # whether it trains on from a fitted model
    streaming: bool  # whether it is one pass of partial_fit
    workers: Workers
    attributes: dict[str, Any] = field(default_factory=dict)  # learnt before the updates
    scores: dict[int, float] = field(
        default_factory=dict
    )  # of held-out rows, by the epochs of a fit
