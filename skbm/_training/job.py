"""What one call of ``fit`` has to learn from, once X is read."""

from collections.abc import Callable
from typing import NamedTuple

from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._training.dataset import Dataset
from skbm._training.memory import Memory
from skbm._training.planner import Chosen
from skbm._training.request import Request
from skbm._training.stopping import Scorer
from skbm._training.trainer import Start, Trainer
from skbm._utils.threads import Workers


class Job(NamedTuple):
    dataset: Dataset
    request: Request
    make_trainer: Callable[[Start], tuple[Trainer, Model]]  # and the model that it starts from
    memory: Memory
    workers: Workers
    earlier: Model | None = None  # to train on from
    streaming: bool = False  # whether it is one pass of partial_fit
    validation: Dataset | None = None  # the user's own held-out rows
    scorer: Scorer | None = None  # for early stopping
    chosen: Chosen = Chosen()
    modes: Modes | None = None  # in place of the rows' own clusters

    def asking(self, **parameters: object) -> "Job":
        """The same job, with other values of some parameters."""
        return self._replace(request=self.request._replace(**parameters))  # type: ignore[arg-type]
