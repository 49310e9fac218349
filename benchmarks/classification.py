"""Classification and generation by class, on one thread.

The MNIST settings were chosen by training on the first 50,000 rows and scoring the other 10,000.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from common import Row, cpu_timed, describe, load, main
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannClassifier, RBMClassifier


def digits(_: Path) -> Iterator[Row]:
    X, y = load_digits(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for model in RBMClassifier(random_state=0), BoltzmannClassifier(random_state=0):
        accuracy = cross_val_score(model, X, y, cv=folds).mean()
        yield {"Model": describe(model), "Labels": "all, 5 folds", "Accuracy": f"{accuracy:.3f}"}
    for n_rows, labels in (100, "100"), (1300, "100, and 1,200 rows without"):
        scores = []
        for seed in range(5):
            order = np.random.default_rng(seed).permutation(len(X))
            partly = np.where(np.arange(n_rows) < 100, y[order[:n_rows]], -1)
            model = RBMClassifier(unlabeled=-1, random_state=seed).fit(X[order[:n_rows]], partly)
            scores.append(model.score(X[order[1300:]], y[order[1300:]]))
        yield {"Model": describe(model), "Labels": labels, "Accuracy": f"{np.mean(scores):.3f}"}


def mnist_errors(data: Path) -> Iterator[Row]:
    mnist = load(data, "mnist")
    X, X_test = (mnist[part] / np.float32(255) for part in ("X_train", "X_test"))
    tuned = {"batch_size": 128, "alpha": 1e-6, "dropout": 0.2, "random_state": 0}
    for model in (
        LogisticRegression(max_iter=300),
        MLPClassifier(random_state=0),
        make_pipeline(RBM(random_state=0), LogisticRegression(max_iter=300)),
        BoltzmannClassifier(random_state=0),
        RBMClassifier(random_state=0),
        RBMClassifier(500, objective="discriminative", n_iter=60, **tuned),
        RBMClassifier(
            1500, generative_weight=0.01, learning_rate=0.006, binarize=None, n_iter=80, **tuned
        ),
    ):
        seconds, _ = cpu_timed(partial(model.fit, X, mnist["y_train"]))
        error = 1 - model.score(X_test, mnist["y_test"])
        yield {
            "Model": describe(model),
            "Test error": f"{error:.2%}",
            "Fit (CPU s)": f"{seconds:.0f}",
        }


def generation(data: Path) -> Iterator[Row]:
    """An MLP, trained on the binarised digits, judges the samples."""
    mnist, (small, small_labels) = load(data, "mnist"), load_digits(return_X_y=True)
    for name, X, y in (
        ("digits", small > 8, small_labels),
        ("MNIST", mnist["X_train"] > 127, mnist["y_train"]),
    ):
        judge = MLPClassifier(early_stopping=len(X) > 10_000, max_iter=500, random_state=0).fit(
            X, y
        )
        model = RBMClassifier(objective="generative", random_state=0).fit(X, y)
        recognised = judge.score(*model.sample(y=np.arange(1000) % 10))
        shares = np.bincount(judge.predict(model.sample(1000)[0]), minlength=10) / 1000
        yield {
            "Data": name,
            "Samples recognised as the class asked for": f"{recognised:.1%}",
            "Rarest class in free samples": f"{shares.min():.1%}",
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        main(digits=digits, mnist_errors=mnist_errors, generation=generation)
