"""The classifiers beside the usual picks, with default settings, on one thread."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, cpu_timed, describe, load, main
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from tables import declared, read
from threadpoolctl import threadpool_limits

from skbm import BoltzmannClassifier, RBMClassifier


def trials(task: str, measure: str, split: Any, *models: Any) -> Iterator[Row]:
    X, X_test, y, y_test = split
    for model in models:
        seconds, _ = cpu_timed(partial(model.set_params(random_state=0).fit, X, y))
        yield {
            "Task": task,
            "Model": describe(model),
            "Score": f"{get_scorer(measure)(model, X_test, y_test):.4f}",
            "Fit (CPU s)": f"{seconds:.1f}",
        }


def classification(data: Path) -> Iterator[Row]:
    halves = partial(train_test_split, test_size=0.5, random_state=0)
    X, y = load_digits(return_X_y=True)
    models = LogisticRegression(max_iter=1000), RBMClassifier(), BoltzmannClassifier()
    yield from trials("digits, accuracy", "accuracy", halves(X / 16, y), *models)

    mnist = load(data, "mnist")
    pixels = (mnist[part] / np.float32(255) for part in ("X_train", "X_test"))
    split = *pixels, mnist["y_train"], mnist["y_test"]
    yield from trials("MNIST, accuracy", "accuracy", split, MLPClassifier(), RBMClassifier())

    adult = read(data, "adult")
    y = adult.pop("income")
    for model, X in (HistGradientBoostingClassifier(), declared(adult)), (RBMClassifier(), adult):
        yield from trials("census table, AUC", "roc_auc", halves(X, y), model)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(classification=classification)
