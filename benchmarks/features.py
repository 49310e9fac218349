"""The main job: default features before a default logistic regression.

Each result stands beside the same model untrained, and beside what a careful user would build.
"""

import io
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from classification import tuned_regression
from common import RESULTS, Row, cpu_timed, load, main
from datasets import (
    Split,
    banking,
    mnist,
    news,
    one_hot_columns,
    plain_columns,
    raw_frame,
    shops,
    small_tables,
)
from PIL import Image
from scipy import sparse
from sklearn import neural_network
from sklearn.base import clone, is_classifier
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    Normalizer,
    SplineTransformer,
    StandardScaler,
)
from threadpoolctl import threadpool_limits

from skbm import RBM, PatchRBM
from skbm._training import filters

SIGNALS = "ACSF1", "ArrowHead", "GunPoint", "ItalyPowerDemand", "OSULeaf"
LABELS = 20, 50, 100, 300, 1000, 5000
UNTRAINED = RBM(n_iter=1, learning_rate=1e-12, random_state=0)


class OtherFilters(PatchRBM):
    """The same whitening and pooling, over random filters."""

    def directions(self, patches: np.ndarray) -> np.ndarray:
        return np.random.default_rng(0).normal(size=(self.n_components, patches.shape[1]))

    def fit(self, X: Any, y: object = None) -> Any:
        trained = filters.train_layer

        def train(table: Any, *arguments: Any) -> Any:
            model = trained(table.subset(np.arange(64)), *arguments)
            model.weights = self.directions(table.X).T
            return model

        filters.train_layer = train
        try:
            return super().fit(X)
        finally:
            filters.train_layer = trained


class KMeansFilters(OtherFilters):
    def directions(self, patches: np.ndarray) -> np.ndarray:
        return MiniBatchKMeans(self.n_components, random_state=0).fit(patches).cluster_centers_


def tuned_kernel() -> Any:
    """A Gaussian kernel on as many features as an RBM has hidden units. Folds tune it, and C."""
    steps = Nystroem(n_components=256, random_state=0), LogisticRegression(max_iter=300)
    grid = {
        "nystroem__gamma": [None, 0.003, 0.03, 0.3],  # None is 1 over the columns
        "logisticregression__C": [1, 10, 100],
    }
    return GridSearchCV(make_pipeline(*steps), grid, cv=3)


def accuracy(features: Any, y: np.ndarray, test: Any, y_test: np.ndarray) -> float:
    return LogisticRegression().fit(features, y).score(test, y_test)


def encode(model: Any, split: Split) -> tuple[float, Split]:
    """The seconds to fit and to transform both parts, and the split's features."""
    model = clone(model)
    seconds, (X, test) = cpu_timed(
        lambda: (model.fit_transform(*split[:2]), model.transform(split[2]))
    )
    return seconds, (X, split[1], test, split[3])


def trial(model: Any, split: Split) -> tuple[float, float]:
    if hasattr(model, "predict"):
        seconds, guesses = cpu_timed(lambda: clone(model).fit(*split[:2]).predict(split[2]))
        return (accuracy_score if is_classifier(model) else r2_score)(split[3], guesses), seconds
    seconds, features = encode(model, split)
    return accuracy(*features), seconds


def compare(data: str, splits: list[Split], models: dict[str, Any]) -> Iterator[Row]:
    """The first model is the baseline of the worst set."""
    baseline = None
    for name, model in models.items():
        scores, seconds = np.transpose([trial(model, split) for split in splits])
        baseline = scores if baseline is None else baseline
        yield {
            "Data": data,
            "Model": name,
            "Accuracy": f"{scores.mean():.4f}",
            "Worst set, less the first row's": f"{(scores - baseline).min():+.3f}"
            * (len(splits) > 1),
            "CPU s": f"{seconds.sum():.1f}",
        }


def features_of_tables(data: Path) -> Iterator[Row]:
    models = {
        "standardised columns": StandardScaler(),
        "`RBM()`": RBM(random_state=0),
        "`RBM()`, untrained": UNTRAINED,
        "splines, with a tuned C": make_pipeline(SplineTransformer(), tuned_regression()),
        "Nystroem, tuned": make_pipeline(StandardScaler(), tuned_kernel()),
        "`HistGradientBoostingClassifier()`": HistGradientBoostingClassifier(),
    }
    return compare("24 tables", small_tables(data), models)


def features_of_text(data: Path) -> Iterator[Row]:
    models = {
        "none": FunctionTransformer(),
        "`RBM()`": RBM(random_state=0),
        "`RBM()`, untrained": UNTRAINED,
    }
    yield from compare("news, counts", [news(data, FunctionTransformer())], models)
    models["scikit-learn's `BernoulliRBM()`"] = neural_network.BernoulliRBM(random_state=0)
    yield from compare("news, TF-IDF", [news(data, TfidfTransformer())], models)


def features_of_images(data: Path) -> Iterator[Row]:
    arrays, cifar = load(data, "cifar"), []
    for part in "train", "test":
        files = np.split(arrays[f"jpeg_{part}"], arrays[f"ends_{part}"][:-1])
        cifar += [np.float32([Image.open(io.BytesIO(file)) for file in files]), arrays[f"y_{part}"]]
    patches = {
        "`PatchRBM()`": PatchRBM(random_state=0),
        "random filters": OtherFilters(random_state=0),
    }
    k_means = {"k-means filters": KMeansFilters(random_state=0)}
    yield from compare("CIFAR-10, 10,000 rows", [tuple(cifar)], patches | k_means)
    flat = {"`RBM()`": RBM(random_state=0), "`RBM()`, untrained": UNTRAINED}
    patches["random filters"].set_params(activation="rectified")  # which needs no trained biases
    split = mnist(data)
    reduction = make_pipeline(MaxAbsScaler(), PCA(50, random_state=0))
    search = tuned_kernel().fit(reduction.fit_transform(split[0][:6000]), split[1][:6000])
    plain = {
        "none": MaxAbsScaler(),
        "PCA and Nystroem, tuned": make_pipeline(reduction, search.best_estimator_),
    }
    yield from compare("MNIST", [split], plain | flat | patches)


def features_of_signals(data: Path) -> Iterator[Row]:
    from aeon.datasets import load_classification
    from aeon.transformations.collection.convolution_based import MiniRocket

    splits = [
        sum((load_classification(name, part) for part in ("train", "test")), ()) for name in SIGNALS
    ]
    for split in splits:  # to compile it
        encode(MiniRocket(), split)
    models = {
        "MiniRocket, standardised": make_pipeline(MiniRocket(random_state=0), StandardScaler()),
        "`PatchRBM()`": PatchRBM(random_state=0),
        "random filters": OtherFilters(random_state=0),
    }
    return compare("5 UCR sets", splits, models)


def features(data: Path) -> Iterator[Row]:
    for part in features_of_tables, features_of_text, features_of_images, features_of_signals:
        yield from part(data)


def frame_scores(split: Split, seed: int, with_peers: bool) -> dict[str, float]:
    from skrub import DatetimeEncoder, TableVectorizer

    if split[1].dtype.kind in "if":
        linear, boosting = RidgeCV(np.logspace(-2, 3, 8)), HistGradientBoostingRegressor()
    else:
        linear, boosting = LogisticRegression(max_iter=300), HistGradientBoostingClassifier()
    models = {
        "`RBM()`": [RBM(random_state=seed), linear],
        "`RBM(1)`": [RBM(1, random_state=seed), linear],
        "plain columns": [linear],
    }
    if not sparse.issparse(split[0]):
        splines = DatetimeEncoder(add_weekday=True, periodic_encoding="spline")
        models |= {
            "plain columns": [plain_columns(), linear],
            "skrub": [TableVectorizer(datetime=splines), SimpleImputer(), StandardScaler(), linear],
            "skrub and boosting": [
                TableVectorizer(datetime=DatetimeEncoder(add_weekday=True)),
                boosting,
            ],
        }
    if not with_peers:
        models = {name: steps for name, steps in models.items() if "RBM" in name}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of untidy columns
        return {name: trial(make_pipeline(*steps), split)[0] for name, steps in models.items()}


def frames(data: Path) -> Iterator[Row]:
    """Means over three seeds, each of which draws the generated tables afresh."""
    cases = {
        "bikes, R²": lambda _: raw_frame(data, "bikes"),
        "salaries, R²": lambda _: raw_frame(data, "salaries"),
        "midwest": lambda _: raw_frame(data, "midwest"),
        "banking": lambda _: banking(data),
        "one-hot columns": one_hot_columns,
        "30 shops": shops,
    }
    names = "`RBM()`", "`RBM(1)`", "plain columns", "skrub", "skrub and boosting"
    for title, split in cases.items():
        drawn = split in (one_hot_columns, shops)
        scores = [frame_scores(split(seed), seed, drawn or not seed) for seed in range(3)]
        found = pd.DataFrame(scores).ffill()
        means = {name: f"{found[name].mean():.3f}" if name in found else "" for name in names}
        worst = (found["`RBM()`"] - found["plain columns"]).min()
        yield {"Data": title} | means | {"Worst seed, less the plain columns": f"{worst:+.3f}"}


def mean_accuracy(linear: Any, split: Split, n_labels: int) -> float:
    """Over five draws of the labelled rows, which are the same for every model."""
    X, y, *test = split
    rng = np.random.default_rng(n_labels)
    draws = (rng.choice(len(y), n_labels, replace=False) for _ in range(5))
    return np.mean([clone(linear).fit(X[rows], y[rows]).score(*test) for rows in draws])


def tuned_projection(split: Split) -> tuple[Any, Any]:
    """LSA or PCA, and a regression. With 100 labels, they best predict 5,000 training rows."""
    projection = TruncatedSVD if sparse.issparse(split[0]) else PCA
    some = split[0][:5000], split[1][:5000]
    found = []
    for size in 10, 20, 50, 100, 300:
        model = make_pipeline(projection(size, random_state=0), Normalizer())
        features = encode(model, (*some, *some))[1]
        for C, class_weight in product((1, 10, 100), (None, "balanced")):
            linear = LogisticRegression(C=C, class_weight=class_weight)
            found.append((mean_accuracy(linear, features, 100), model, linear))
    return max(found, key=lambda each: each[0])[1:]


def few_labels(data: Path) -> Iterator[Row]:
    """Features come from all the training rows. A figure is the mean over five sets of labels."""
    _, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
    cases = ("news, TF-IDF", news(data, TfidfTransformer())), ("MNIST", mnist(data))
    for ax, (name, split) in zip(axes, cases, strict=True):
        plain = FunctionTransformer() if sparse.issparse(split[0]) else MaxAbsScaler()
        models = {
            "none": (plain, LogisticRegression()),
            "LSA, tuned" if sparse.issparse(split[0]) else "PCA, tuned": tuned_projection(split),
            "RBM()": (RBM(random_state=0), LogisticRegression()),
        }
        for label, (model, linear) in models.items():
            features = encode(model, split)[1]
            scores = [mean_accuracy(linear, features, n) for n in LABELS]
            ax.semilogx(LABELS, scores, "o-", label=f"features: {label}")
            yield {"Data": name, "Features": label} | {
                f"{n:,} labels": f"{score:.3f}" for n, score in zip(LABELS, scores, strict=True)
            }
        ax.set(title=name, xlabel="Labelled rows", ylabel="Test accuracy")
        ax.legend()
    plt.savefig(RESULTS / "few_labels.png", dpi=80)


if __name__ == "__main__":
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        main(features=features, frames=frames, few_labels=few_labels)
