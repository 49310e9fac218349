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
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import load_digits, load_sample_images
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_limits

from skbm import RBM, BernoulliRBM, BoltzmannMachine, PatchRBM
from skbm._columns.images import geometry
from skbm._utils.threads import SERIAL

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


class OtherFilters(PatchRBM):
    """The same pooling, over filters that an RBM did not learn. They fire as seldom as its own."""

    def filters(self, patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(size=self.components_.shape)

    def fit(self, X: Any, y: object = None) -> "OtherFilters":
        rng, rows = np.random.default_rng(0), super().fit(X)._read(X[:2000], False)[0]
        some = geometry.as_images(rows, self.image_shape_, *self._range)
        patches = geometry.random_patches(some, self.patch_shape_, 30_000, rng)
        if self._floor:
            patches -= patches.mean(axis=1, keepdims=True)
            patches /= np.sqrt(patches.var(axis=1, keepdims=True) + self._floor)
        filters, own = self.filters(patches, rng), patches @ self.components_.T
        filters -= filters.mean(axis=1, keepdims=True) * (patches.shape[1] > 9)
        self.components_ = (
            filters * own.std() / (patches @ filters.T).std(axis=0)[:, None].clip(1e-9)
        )
        active = (own + self.intercept_hidden_ > 0).mean().clip(0.01)
        self.intercept_hidden_ = -np.quantile(patches @ self.components_.T, 1 - active, axis=0)
        self._standardise(rows, SERIAL)
        return self


class KMeansFilters(OtherFilters):
    def filters(self, patches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return MiniBatchKMeans(self.n_components, random_state=0).fit(patches).cluster_centers_


def photo_crops() -> list[Split]:
    """Which of eight bands of the two bundled photographs a crop is from. Columns alternate."""
    rng, parts = np.random.default_rng(0), []
    bands = [band for photo in load_sample_images().images for band in np.array_split(photo, 4)]
    for side in 0, 1:
        y = rng.integers(8, size=3000)
        tops, lefts = (
            rng.integers(80, size=3000),
            80 * rng.integers(8, size=3000) + 40 * side + rng.integers(17, size=3000),
        )
        crops = [
            bands[k][top : top + 24, left : left + 24]
            for k, top, left in zip(y, tops, lefts, strict=True)
        ]
        parts += [np.reshape(crops, (3000, -1)) / 255, y]
    return [(parts[0], parts[1], parts[2], parts[3])]


def patches(data: Path) -> Iterator[Row]:
    others = {
        "random filters": OtherFilters(random_state=0),
        "k-means filters": KMeansFilters(random_state=0),
    }
    for name, splits in {
        "digits, 5 folds": digit_folds()[:5],
        "colour crops": photo_crops(),
        "MNIST, first 5,000 rows": mnist_split(data, 5000),
        "MNIST": mnist_split(data, 60_000),
    }.items():
        pixels = {"none": FunctionTransformer()} if name == "colour crops" else {}
        yield from compare(name, splits, PatchRBM(random_state=0), **others, **pixels)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(pipelines=pipelines, patches=patches)
