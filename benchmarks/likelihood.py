"""Test log-likelihood on the standard density benchmarks and on MNIST, on one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, cpu_timed, describe, load, main, stochastic_mnist
from sklearn.base import clone

from skbm import RBM, BoltzmannMachine
from skbm._algorithms.partition import rough_log_partition
from skbm._utils.threads import SERIAL

NAMES = "nltcs plants jester adult connect4 dna mushrooms nips ocr_letters".split()  # noqa: SIM905


def row(data: str, choice: str, model: Any, seconds: float, test: np.ndarray) -> Row:
    scores, log_z = model.score_samples(test), model.log_partition()
    score = scores.mean()
    return {
        "Data": data,
        "Choice": choice,
        "Test": f"{score:.2f}",
        "Error of log Z": f"{log_z.stderr:.2f}",
        "Error of the mean": f"{scores.std() / len(test) ** 0.5:.2f}",
        "Reverse AIS": f"{score + log_z.value - log_z.reverse:.2f}",
        "Fit (CPU s)": f"{seconds:.0f}",
        "Model": describe(model),
    }


class Search:
    """Keeps the best model on the validation rows."""

    def __init__(self, splits: dict[str, np.ndarray]) -> None:
        self.splits = splits
        self.score, self.seconds, self.model = -np.inf, 0.0, None

    def offer(self, model: Any, **changes: Any) -> Any:
        model = clone(model).set_params(random_state=0, **changes)
        seconds, _ = cpu_timed(partial(model.fit, self.splits["train"]))
        # A short AIS run is enough to rank models; the chosen one gets the full estimate.
        log_z = rough_log_partition(model._fitted().model, 4000, np.random.default_rng(0), SERIAL)
        fitted, rows = model._read(self.splits["valid"])
        score = fitted.log_weights(rows).mean() - log_z
        print(f"  {score:.2f} {type(model).__name__} {changes}", flush=True)
        if score > self.score:
            self.score, self.seconds, self.model = score, seconds, model
        return model

    def vary(self, fitted: Any, **changes: Any) -> None:
        """Tries a weaker penalty, and a stronger one if that did not help."""
        for factor in 0.3, 2:
            alpha = float(f"{factor * fitted.alpha_:.1g}")
            if self.offer(fitted, **changes, alpha=alpha) is self.model:
                return


def density(data: Path) -> Iterator[Row]:
    for name in NAMES:
        splits = load(data, f"density/{name}")
        search = Search(splits)
        default = search.offer(RBM())
        yield row(name, "default", search.model, search.seconds, splits["test"])
        search.vary(default, n_components=512, n_iter=2 * default.n_iter_)
        yield row(name, "RBM", search.model, search.seconds, splits["test"])
        lateral = search.offer(BoltzmannMachine(32, connectivity="lateral"))
        search.vary(lateral, n_iter=3 * lateral.n_iter_)
        yield row(name, "any", search.model, search.seconds, splits["test"])


def mnist(data: Path) -> Iterator[Row]:
    train, test = stochastic_mnist(data)
    for choice, model in (
        ("default", RBM(16)),
        ("default", RBM(500)),
        ("long", RBM(500, alpha=2e-5, batch_size=256, n_chains=64, n_iter=300)),
    ):
        seconds, _ = cpu_timed(partial(model.set_params(binarize=None, random_state=0).fit, train))
        yield row("MNIST", choice, model, seconds, test)


if __name__ == "__main__":
    main(density=density, mnist=mnist)
