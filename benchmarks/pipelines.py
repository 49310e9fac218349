"""Accuracy of a logistic regression on each model's features, with default settings."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, cpu_timed, describe, load, main
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

from skbm import RBM, BernoulliRBM, BoltzmannMachine

Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def trial(features: Any, split: Split) -> tuple[float, float]:
    """The test accuracy, and the seconds that the features took to fit."""
    X, y, X_test, y_test = split
    seconds, fitted = cpu_timed(partial(clone(features).fit, X))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier = LogisticRegression().fit(fitted.transform(X), y)
    return classifier.score(fitted.transform(X_test), y_test), seconds


def compare(data: str, splits: list[Split], *own: Any, **named: Any) -> Iterator[Row]:
    for name, features in (named | {describe(model): model for model in own}).items():
        accuracy, seconds = np.mean([trial(features, split) for split in splits], axis=0)
        yield {
            "Data": data,
            "Features": name,
            "Accuracy": f"{accuracy:.4f}",
            "Fit of the features (CPU s)": f"{seconds:.2f}",
        }


def digit_folds() -> list[Split]:
    X, y = load_digits(return_X_y=True)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(X, y)
    return [(X[train] / 16, y[train], X[test] / 16, y[test]) for train, test in folds]


def mnist_split(data: Path, n_rows: int) -> list[Split]:
    mnist = load(data, "mnist")
    train = mnist["X_train"][:n_rows] / 255, mnist["y_train"][:n_rows]
    return [(*train, mnist["X_test"] / 255, mnist["y_test"])]


def pipelines(data: Path) -> Iterator[Row]:
    flat = BernoulliRBM(random_state=0), RBM(random_state=0)
    peers = {
        "none": FunctionTransformer(),
        "scikit-learn's `BernoulliRBM()`": neural_network.BernoulliRBM(random_state=0),
    }
    yield from compare(
        "digits, 2 x 5 folds", digit_folds(), *flat, BoltzmannMachine(64, random_state=0), **peers
    )
    yield from compare("MNIST, first 5,000 rows", mnist_split(data, 5000), *flat, **peers)
    yield from compare("MNIST", mnist_split(data, 60_000), *flat, **peers)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(pipelines=pipelines)
