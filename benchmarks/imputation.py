"""Filling 30% of the cells of training and test rows, with default settings, on one thread."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import Row, cpu_timed, load, main
from sklearn.base import BaseEstimator
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannImputer
from skbm._models.gaussian_field import GaussianField, draw_missing, moments

SEEDS = range(5)
CONTINUOUS = {"wine": load_wine, "breast cancer": load_breast_cancer}
Trial = dict[str, tuple[float, float, float]]  # each method's error, log loss and seconds


def hide(table: Any, rng: np.random.Generator) -> Any:
    return pd.DataFrame(table).mask(rng.random(table.shape) < 0.3)


def fit_and_fill(imputer: Any, train: Any, test: Any) -> tuple[float, Any]:
    return cpu_timed(lambda: imputer.fit(train).transform(test))


def peers() -> dict[str, Any]:
    return {"KNN": KNNImputer(n_neighbors=15), "Iterative": IterativeImputer(random_state=0)}


def binary_trial(splits: dict[str, np.ndarray], seed: int) -> Trial:
    rng = np.random.default_rng(seed)
    train, truth = rng.permutation(splits["train"])[:5000], rng.permutation(splits["test"])[:1000]
    train, test = (hide(part.astype(float), rng).to_numpy() for part in (train, truth))
    gaps, trial = np.isnan(test), {}
    for name, imputer in (peers() | {"skbm": BoltzmannImputer(random_state=seed)}).items():
        seconds, filled = fit_and_fill(imputer, train, test)
        chances = filled
        if name == "skbm":  # it reads a column that was constant in training as one category
            model = imputer.estimator_
            units = [part.start for part in model.feature_slices_]
            two_valued = np.array(imputer.column_kinds_) == "binary"
            with warnings.catch_warnings(action="ignore"):
                chances = np.where(
                    two_valued, model.complete_proba(test * two_valued)[:, units], filled
                )
        right = np.where(truth, chances, 1 - chances)[gaps].clip(1e-3, 1)
        trial[name] = ((filled > 0.5) != truth)[gaps].mean(), -np.log(right).mean(), seconds
    return trial


def categorical_trial(table: pd.DataFrame, seed: int) -> Trial:
    """The peers get one-hot columns, and each gap takes the category that they fill highest."""
    rng = np.random.default_rng(seed)
    train, truth = train_test_split(table, test_size=min(len(table) // 3, 1000), random_state=seed)
    train, test = hide(train[:5000], rng), hide(truth, rng)
    scored = (test.isna() & truth.notna()).to_numpy()
    levels = [train[column].dropna().unique() for column in table]
    levels = [values[:1] if len(values) == 2 else values for values in levels]

    def one_hot(frame: pd.DataFrame) -> np.ndarray:
        cells = [(frame[c] == v).where(frame[c].notna()) for c in table for v in levels[c]]
        return np.array(cells, float).T

    seconds, filled = fit_and_fill(BoltzmannImputer(random_state=seed), train, test)
    trial = {"skbm": ((filled != truth).to_numpy()[scored].mean(), np.nan, seconds)}
    borders = np.cumsum([len(values) for values in levels])[:-1]
    for name, imputer in peers().items():
        seconds, filled = fit_and_fill(imputer, one_hot(train), one_hot(test))
        wrong = []
        for scores, true in zip(
            *(np.split(a, borders, 1) for a in (filled, one_hot(truth))), strict=True
        ):
            if scores.shape[1] == 1:
                wrong.append((scores[:, 0] > 0.5) != true[:, 0])
            else:
                wrong.append(true[np.arange(len(true)), scores.argmax(axis=1)] != 1)
        trial[name] = np.transpose(wrong)[scored].mean(), np.nan, seconds
    return trial


class NormalImputer(BaseEstimator):
    """The conditional means of a full-covariance Gaussian, for standardised columns."""

    def fit(self, X: np.ndarray, y: None = None) -> "NormalImputer":
        shares, sizes = np.full(len(X), 1 / len(X)), np.ones(X.shape[1], int)
        shrinkage = 0.15 * X.shape[1] / len(X)
        rounds = draw_missing(X, sizes, shares, shrinkage, 60, np.random.default_rng(0))
        means, covariances = zip(
            *(moments(rows, shares, shrinkage) for rows in rounds), strict=True
        )
        precision = np.linalg.inv(np.mean(covariances[20:], axis=0))
        self.field_ = GaussianField(np.mean(means[20:], axis=0), precision)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.field_.complete(X)[0]


def continuous_trial(table: np.ndarray, seed: int) -> Trial:
    """Root mean square error in standard deviations. The peers get standardised columns."""
    rng = np.random.default_rng(seed)
    train, truth = train_test_split(table, test_size=0.3, random_state=seed)
    train, test = hide(train, rng).to_numpy(), hide(truth, rng).to_numpy()
    scaler, trial = StandardScaler().fit(train), {}
    own = {"skbm": BoltzmannImputer(random_state=seed), "Gaussian": NormalImputer()}
    for name, imputer in (peers() | own).items():
        seconds, filled = fit_and_fill(
            imputer if name == "skbm" else make_pipeline(scaler, imputer), train, test
        )
        errors = (scaler.transform(filled) if name == "skbm" else filled) - scaler.transform(truth)
        trial[name] = np.sqrt((errors[np.isnan(test)] ** 2).mean()), np.nan, seconds
    return trial


def summary(name: str, trials: list[Trial]) -> Row:
    wins = sum(t["skbm"][0] <= min(t["KNN"][0], t["Iterative"][0]) for t in trials)
    means = [np.mean([trial[method] for trial in trials], axis=0) for method in ("skbm", *peers())]
    normal = [trial["Gaussian"][0] for trial in trials if "Gaussian" in trial]
    errors, losses, seconds = np.transpose(means)
    return {
        "Data": name,
        "Error: skbm, KNN, Iterative": ", ".join(f"{error:.4f}" for error in errors),
        "Full-covariance Gaussian": f"{np.mean(normal):.4f}" if normal else "",
        "Seeds on which skbm is best": f"{wins} of {len(trials)}",
        "Log loss": "" if np.isnan(losses[0]) else ", ".join(f"{loss:.3f}" for loss in losses),
        "CPU s": ", ".join(f"{time:.1f}" for time in seconds),
    }


def imputation(data: Path) -> Iterator[Row]:
    trials = {name: partial(continuous_trial, read().data) for name, read in CONTINUOUS.items()}
    for name in "house-votes-84", "agaricus-lepiota":
        table = pd.read_csv(data / "tables" / f"{name}.data", header=None, na_values="?")
        trials[name] = partial(categorical_trial, table)
    for name in "nltcs", "plants", "jester", "mushrooms", "connect4":
        trials[name] = partial(binary_trial, load(data, f"density/{name}"))
    for name, trial in trials.items():
        yield summary(name, list(map(trial, SEEDS)))


def gaussian(_: Path) -> Iterator[Row]:
    """Cross-validated log-likelihood of the raw columns."""
    models = {
        "Diagonal Gaussian": GaussianMixture(covariance_type="diag", reg_covar=1e-9),
        "Gaussian RBM": RBM(visible="gaussian", random_state=0),
        "RBM, ordinal units": RBM(objective="likelihood", random_state=0),
        "GaussianMixture, size chosen by CV": GridSearchCV(
            GaussianMixture(random_state=0), {"n_components": [1, 2, 3, 4]}
        ),
    }
    for name, read in CONTINUOUS.items():
        folds = KFold(shuffle=True, random_state=0)
        scores = {
            key: cross_val_score(model, read().data, cv=folds) for key, model in models.items()
        }
        yield {"Data": name} | {key: f"{values.mean():.1f}" for key, values in scores.items()}


def recommendation(data: Path) -> Iterator[Row]:
    """A fifth of each held-out row's ones are hidden. Validation rows choose each setting."""

    def recall(scorer: Any, rows: np.ndarray) -> float:
        hidden = (rows > 0) & (np.random.default_rng(0).random(rows.shape) < 0.2)
        seen, some = np.float32(rows - hidden), hidden.any(axis=1)
        best = np.argsort(np.where(seen, np.inf, -scorer(seen)), axis=1)[:, :10]
        hits = np.take_along_axis(hidden, best, axis=1).sum(axis=1)
        return np.mean(hits[some] / hidden.sum(axis=1).clip(max=10)[some])

    def ease(train: np.ndarray, penalty: float) -> Any:
        inverse = np.linalg.inv(train.T @ train + penalty * np.eye(train.shape[1]))
        return lambda rows: rows - rows @ (inverse / inverse.diagonal())

    def rbm(train: np.ndarray, n_components: int) -> Any:
        model = RBM(n_components, solver="cd", random_state=0).fit(train)
        return lambda rows: model.inverse_transform(model.transform(rows))

    def popularity(train: np.ndarray, _: None) -> Any:
        return lambda rows: train.mean(axis=0)

    for name in "jester", "plants", "nips":
        splits, out = load(data, f"density/{name}"), {"Data": name}
        for label, fit, settings in (
            ("Popularity", popularity, [None]),
            ("RBM", rbm, [16, 64, 256]),
            ("EASE", ease, [30, 300, 3000]),
        ):
            scorers = (fit(np.float32(splits["train"]), setting) for setting in settings)
            best = max(scorers, key=partial(recall, rows=splits["valid"]))
            out[label] = f"{recall(best, splits['test']):.3f}"
        yield out


if __name__ == "__main__":
    warnings.filterwarnings("ignore", r"\[IterativeImputer\]", ConvergenceWarning)
    with threadpool_limits(1):
        main(gaussian=gaussian, imputation=imputation, recommendation=recommendation)
