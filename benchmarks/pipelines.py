"""Accuracy of a logistic regression on each model's features, with default settings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from common import Row, cpu_timed, describe, load, main
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannMachine


def pipeline(features: Any) -> Any:
    return make_pipeline(features, LogisticRegression(max_iter=1000))


def row(data: str, features: Any, accuracy: float, seconds: float) -> Row:
    name = "none" if features is None else describe(features)
    return {
        "Data": data,
        "Features": name,
        "Accuracy": f"{accuracy:.3f}",
        "Fit (CPU s)": f"{seconds:.1f}",
    }


def pipelines(data: Path) -> Iterator[Row]:
    X, y = load_digits(return_X_y=True)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    for features in (
        None,
        BernoulliRBM(random_state=0),
        RBM(random_state=0),
        BoltzmannMachine(64, random_state=0),
    ):
        seconds, scores = cpu_timed(
            partial(cross_val_score, pipeline(features), X / 16, y, cv=folds)
        )
        yield row("digits, 2 x 5 folds", features, scores.mean(), seconds / len(scores))

    mnist = load(data, "mnist")
    for features in BernoulliRBM(random_state=0), RBM(random_state=0):
        fit = partial(
            pipeline(features).fit, mnist["X_train"][:5000] / 255, mnist["y_train"][:5000]
        )
        seconds, model = cpu_timed(fit)
        accuracy = model.score(mnist["X_test"] / 255, mnist["y_test"])
        yield row("MNIST, first 5,000 rows", features, accuracy, seconds)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(pipelines=pipelines)
