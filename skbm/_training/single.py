"""One restricted machine, trained as a part of something larger, with no ending."""

import numpy as np

from skbm._models.layered.model import LayeredModel
from skbm._training.dataset import Dataset
from skbm._training.job import Job
from skbm._training.layered_start import layered_trainer
from skbm._training.memory import Memory
from skbm._training.request import Request
from skbm._training.run import Run
from skbm._utils.threads import Workers


def train_layer(
    dataset: Dataset,
    request: Request,
    title: str,
    rng: np.random.Generator,
    workers: Workers,
    earlier: LayeredModel | None = None,
) -> LayeredModel:
    memory = Memory.first(int(rng.integers(2**62)))
    run = Run(Job(dataset, request, layered_trainer, memory, workers, earlier))
    run.announce()
    run.train(title)
    model = run.trainer.model()
    assert isinstance(model, LayeredModel)
    return model
