"""One restricted machine, trained as a part of something larger, with no checks after."""

from typing import Any

import numpy as np

from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._training.layered import LayeredTrainer, initial_model
from skbm._training.run import Run, first_memory
from skbm._training.settings import Settings
from skbm._training.table import Table
from skbm._utils.threads import Workers

_AUTOMATIC = "optimizer learning_rate batch_size n_iter n_sweeps n_chains alpha"
_DEFAULTS = dict.fromkeys(_AUTOMATIC.split(), "auto") | {
    "solver": "pcd",
    "learning_rate_schedule": "linear",
    "l1_ratio": 0.0,
    "early_stopping": False,
    "validation_fraction": 0.1,
    "warm_start": False,
}


def train_layer(
    table: Table, params: dict[str, Any], title: str, rng: np.random.Generator, workers: Workers
) -> LayeredModel:
    def make_trainer(
        table: Table, base: np.ndarray, modes: Modes, settings: Settings, rng: np.random.Generator
    ) -> tuple[LayeredTrainer, LayeredModel]:
        start = initial_model(table.visible, base, params["n_components"], settings.sparsity, rng)
        start.modes, start.lateral = modes, table.coder.lateral(0)
        return LayeredTrainer(start, settings, len(table), {}, table.coder.smoothers), start

    memory = first_memory(int(rng.integers(2**62)))
    run = Run(table, None, _DEFAULTS | params, memory, make_trainer, None, False, True, workers)
    with workers.progress(title, run.n_updates, "update"):
        for _ in run.epochs(workers):
            pass
    model = run.learner.trainer.model()
    assert isinstance(model, LayeredModel)
    return model
