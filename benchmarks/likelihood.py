"""Test log-likelihood on the standard density benchmarks and on MNIST, on one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, cpu_timed, load, main, stochastic_mnist
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannMachine, DeepBoltzmannMachine

NAMES = "nltcs", "plants", "jester", "adult", "connect4", "dna", "mushrooms", "nips", "ocr_letters"
MODELS = {
    "`RBM()`": RBM,
    "`BoltzmannMachine()`": BoltzmannMachine,
    "Bound of `DeepBoltzmannMachine()`": DeepBoltzmannMachine,
}


def cell(model: Any, train: np.ndarray, test: np.ndarray) -> str:
    seconds, _ = cpu_timed(partial(model.fit, train))
    return f"{model.score(test):.2f} ± {model.log_partition().stderr:.2f} ({seconds:.0f} s)"


def likelihood(data: Path) -> Iterator[Row]:
    for name in NAMES:
        splits = load(data, f"density/{name}")
        yield {"Data": name} | {
            label: cell(model(random_state=0), splits["train"], splits["test"])
            for label, model in MODELS.items()
        }
    large = cell(RBM(500, binarize=None, random_state=0), *stochastic_mnist(data))
    yield {"Data": "MNIST, 500 hidden units"} | dict.fromkeys(MODELS, "") | {"`RBM()`": large}


if __name__ == "__main__":
    with threadpool_limits(1):
        main(likelihood=likelihood)
