"""Test log-likelihood on the standard density benchmarks and on MNIST, on one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from common import RESULTS, Row, cpu_timed, describe, load, main, stochastic_mnist
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from skbm import RBM, BoltzmannMachine, DeepBoltzmannMachine, plot
from skbm._algorithms.partition import rough_log_partition
from skbm._utils.threads import SERIAL

NAMES = "nltcs plants jester adult connect4 dna mushrooms nips ocr_letters".split()  # noqa: SIM905


def row(model: Any, seconds: float, test: np.ndarray) -> Row:
    scores, log_z = model.score_samples(test), model.log_partition()
    score = scores.mean()
    return {
        "Model": describe(model),
        "Test": f"{score:.2f}",
        "Error of log Z": f"{log_z.stderr:.2f}",
        "Error of the mean": f"{scores.std() / len(test) ** 0.5:.2f}",
        "Reverse AIS": f"{score + log_z.value - log_z.reverse:.2f}",
        "Fit (CPU s)": f"{seconds:.0f}",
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
        search.vary(default, n_components=512, n_iter=2 * default.n_iter_)
        best_rbm = row(search.model, search.seconds, splits["test"])
        lateral = search.offer(BoltzmannMachine(32, connectivity="lateral"))
        search.vary(lateral, n_iter=3 * lateral.n_iter_)
        best = row(search.model, search.seconds, splits["test"])
        yield {"Data": name, "Best RBM": best_rbm["Test"], "Best of all": best.pop("Test")} | best


def defaults(data: Path) -> Iterator[Row]:
    for name in NAMES:
        splits, out = load(data, f"density/{name}"), {"Data": name}
        for label, cls in (
            ("`RBM()`", RBM),
            ("Bound of `DeepBoltzmannMachine()`", DeepBoltzmannMachine),
        ):
            seconds, model = cpu_timed(partial(cls(random_state=0).fit, splits["train"]))
            error = model.log_partition().stderr
            out[label] = f"{model.score(splits['test']):.2f} ± {error:.2f} ({seconds:.1f} s)"
        yield out


def deep_mnist(data: Path) -> Iterator[Row]:
    """Both machines get about the same processor time."""
    (train, test), grey = stochastic_mnist(data), load(data, "mnist")
    shared = {"alpha": 2e-5, "batch_size": 128, "n_chains": 64, "binarize": None, "random_state": 0}
    for model in (
        DeepBoltzmannMachine((500, 1000), n_iter=25, n_sweeps=8, **shared),
        RBM(500, n_iter=110, n_sweeps=16, **shared),
    ):
        seconds, _ = cpu_timed(partial(model.fit, train))
        features = model.transform(train), model.transform(grey["X_test"] / np.float32(255))
        accuracy = (
            LogisticRegression()
            .fit(features[0], grey["y_train"])
            .score(features[1], grey["y_test"])
        )
        yield row(model, seconds, test) | {"Error from features": f"{1 - accuracy:.2%}"}
        if isinstance(model, DeepBoltzmannMachine):
            _, axes = plt.subplots(1, 2, figsize=(9, 4.5), layout="constrained")
            plot.SamplesDisplay.from_estimator(model, 36, ax=axes[0])
            holed = np.where(np.arange(784) < 392, test[:6], np.nan)
            plot.SamplesDisplay.from_completion(model, holed, method="map", ax=axes[1])
            plt.savefig(RESULTS / "deep.png", dpi=80)


def mnist(data: Path) -> Iterator[Row]:
    train, test = stochastic_mnist(data)
    for model in RBM(16), RBM(500), RBM(500, alpha=2e-5, batch_size=256, n_chains=64, n_iter=300):
        seconds, _ = cpu_timed(partial(model.set_params(binarize=None, random_state=0).fit, train))
        yield row(model, seconds, test)


if __name__ == "__main__":
    main(defaults=defaults, density=density, mnist=mnist, deep_mnist=deep_mnist)
