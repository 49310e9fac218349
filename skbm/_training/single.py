"""One restricted machine, trained as a part of something larger, with no finish and no audit."""

import numpy as np

from skbm._models.layered.model import LayeredModel
from skbm._training.dataset import Dataset
from skbm._training.layered import layered_trainer
from skbm._training.loop import Loop
from skbm._training.memory import first_memory
from skbm._training.request import Request
from skbm._training.run import Run
from skbm._utils.threads import Workers


def train_layer(
    dataset: Dataset,
    request: Request,
    title: str,
    rng: np.random.Generator,
    workers: Workers,
    start: LayeredModel | None = None,
) -> LayeredModel:
    run = Run(
        dataset, request, layered_trainer, first_memory(int(rng.integers(2**62))), workers, start
    )
    with workers.progress(title, run.n_updates, "update"):
        Loop(run).run()
    model = run.trainer.model()
    assert isinstance(model, LayeredModel)
    return model
