"""Raw tables from read_csv, with default settings. ``doc/results.md`` has the measures."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import Row, cpu_timed, load, main
from scipy import stats
from scipy.special import expit
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannImputer, BoltzmannOutlierDetector

SEEDS = range(3)
Method = Callable[[pd.DataFrame, int], pd.DataFrame]


def read(data: Path, name: str) -> pd.DataFrame:
    table = pd.read_csv(data / "tables" / f"{name}.csv.gz", na_values="?")
    return table.drop(columns=["id", "date"], errors="ignore")


def categorical(table: pd.DataFrame) -> list[str]:
    return [c for c in table if table[c].dtype.kind == "O" or table[c].nunique() <= 10]


def declared(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({c: "category" for c in table if table[c].dtype.kind == "O"})


def our_rows(train: pd.DataFrame, seed: int) -> pd.DataFrame:
    return RBM(visible="auto", random_state=seed).fit(train).sample(2000)


def tree_rows(train: pd.DataFrame, seed: int) -> pd.DataFrame:
    """As synthpop does: each column in turn, copied from a row in the same leaf of a tree."""
    rng, labels, donors = np.random.default_rng(seed), categorical(train), {}
    inputs, drawn = np.zeros((len(train), 1)), np.zeros((2000, 1))
    for column in train:
        kind = DecisionTreeClassifier if column in labels else DecisionTreeRegressor
        target = train[column].astype(str) if column in labels else train[column]
        tree = kind(min_samples_leaf=5, random_state=seed).fit(inputs, target)
        leaves = tree.apply(inputs)
        donors[column] = [rng.choice(np.flatnonzero(leaves == leaf)) for leaf in tree.apply(drawn)]
        own = pd.get_dummies(train[[column]]).to_numpy(float)
        inputs, drawn = np.hstack([inputs, own]), np.hstack([drawn, own[donors[column]]])
    return pd.DataFrame({c: train[c].to_numpy()[rows] for c, rows in donors.items()})


def shuffled_columns(train: pd.DataFrame, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return pd.DataFrame({c: rng.choice(train[c], 2000) for c in train})


def judge(method: Method, table: pd.DataFrame, seed: int) -> tuple[float, float, float]:
    rows = table.dropna().sample(6000, random_state=seed).reset_index(drop=True)
    train, held = rows[:4000], rows[4000:]
    seconds, drawn = cpu_timed(partial(method, train, seed))
    both, fake = declared(pd.concat([drawn, held], ignore_index=True)), np.arange(4000) < 2000
    auc = cross_val_score(
        HistGradientBoostingClassifier(max_iter=50), both, fake, scoring="roc_auc"
    )
    points = pd.get_dummies(pd.concat([train, drawn, held], ignore_index=True), dtype=float)
    points = points.rank(pct=True).to_numpy()
    distances = NearestNeighbors(n_neighbors=1).fit(points[:4000]).kneighbors(points[4000:])[0]
    return auc.mean(), np.median(distances[fake]) / np.median(distances[~fake]), seconds


def synthetic(data: Path) -> Iterator[Row]:
    methods = {
        "skbm": our_rows,
        "sequential trees": tree_rows,
        "independent columns": shuffled_columns,
    }
    for name in "adult", "houses":
        for label, method in methods.items():
            auc, distance, seconds = np.mean([judge(method, read(data, name), s) for s in SEEDS], 0)
            yield {
                "Data": name,
                "Method": label,
                "AUC": f"{auc:.3f}",
                "Distance to the training rows, over that of held-out rows": f"{distance:.2f}",
                "CPU s": f"{seconds:.0f}",
            }


def plain_fills(holed: pd.DataFrame, seed: int) -> pd.DataFrame:
    labels = categorical(holed)
    return holed.fillna({c: holed[c].mode()[0] if c in labels else holed[c].mean() for c in holed})


def forest_fills(holed: pd.DataFrame, seed: int) -> pd.DataFrame:
    """MissForest: each column in turn, from 30 trees on the others."""
    out, labels = plain_fills(holed, seed), categorical(holed)
    for column in 3 * [c for c in holed if holed[c].isna().any()]:
        others, gaps = pd.get_dummies(out.drop(columns=column)), holed[column].isna()
        values, codes = np.unique(out[column], return_inverse=True)
        if column in labels:
            forest = RandomForestClassifier(30, random_state=seed).fit(others[~gaps], codes[~gaps])
            out.loc[gaps, column] = values[forest.predict(others[gaps])]
        else:
            forest = RandomForestRegressor(30, max_features=0.33, random_state=seed)
            out.loc[gaps, column] = forest.fit(others[~gaps], out[column][~gaps]).predict(
                others[gaps]
            )
    return out


def our_fills(holed: pd.DataFrame, seed: int) -> pd.DataFrame:
    return BoltzmannImputer(random_state=seed).fit_transform(holed)


def imputation(data: Path) -> Iterator[Row]:
    methods = {
        "mean or mode": plain_fills,
        "skbm": our_fills,
        "MissForest": forest_fills,
    }
    for name in "adult", "houses":
        table, plain = read(data, name), None
        labels = categorical(table)
        numbers = [c for c in table if c not in labels]
        for label, method in methods.items():
            errors, wrong, times = [], [], []
            for seed in SEEDS:
                truth = table.sample(4000, random_state=seed).reset_index(drop=True)
                holed = truth.mask(np.random.default_rng(seed).random(truth.shape) < 0.2)
                seconds, filled = cpu_timed(partial(method, holed, seed))
                scored = holed.isna() & truth.notna()
                misses = (filled[numbers].astype(float) - truth[numbers]) / truth[numbers].std()
                errors.append(misses.where(scored[numbers]).pow(2).mean() ** 0.5)
                differs = filled[labels].astype(object) != truth[labels].astype(object)
                wrong.append(differs.where(scored[labels]).mean().mean())
                times.append(seconds)
            plain = np.mean(errors, axis=0) if plain is None else plain
            yield {
                "Data": name,
                "Method": label,
                "Error of numbers": f"{np.mean(errors):.3f}",
                "Worst column, over its mean's": f"{(np.mean(errors, axis=0) / plain).max():.3f}",
                "Wrong categories": f"{np.mean(wrong):.3f}",
                "CPU s": f"{np.mean(times):.0f}",
            }


def imputed_bits(data: Path) -> Iterator[Row]:
    """The training rows of mushrooms, with 40% of their cells hidden."""
    whole = load(data, "density/mushrooms")["train"].astype(float)
    methods = {
        "skbm": lambda seed: BoltzmannImputer(random_state=seed),
        "`KNNImputer(n_neighbors=15)`": lambda seed: KNNImputer(n_neighbors=15),
    }
    for label, make in methods.items():
        found = []
        for seed in SEEDS:
            hidden = np.random.default_rng(seed).random(whole.shape) < 0.4
            holed = np.where(hidden, np.nan, whole)
            seconds, filled = cpu_timed(partial(make(seed).fit_transform, holed))
            found.append([((filled > 0.5) != whole)[hidden].mean(), seconds])
        wrong, seconds = np.mean(found, axis=0)
        yield {"Method": label, "Wrong cells": f"{wrong:.4f}", "CPU s": f"{seconds:.1f}"}


def covers(estimates: np.ndarray, variances: np.ndarray, truth: Any) -> Any:
    """Rubin's rules, for estimates and their variances by imputation."""
    m, within = len(estimates), np.mean(variances, axis=0)
    between = (1 + 1 / m) * np.var(estimates, axis=0, ddof=1)
    reach = stats.t.ppf(0.975, (m - 1) * (1 + within / between) ** 2) * (within + between) ** 0.5
    return abs(np.mean(estimates, axis=0) - truth) <= reach


def our_imputations(holed: np.ndarray, seed: int) -> list[np.ndarray]:
    imputer = BoltzmannImputer(sample_posterior=True, random_state=seed).fit(holed)
    return [imputer.transform(holed) for _ in range(10)]


def chained_equations(holed: np.ndarray, seed: int) -> list[np.ndarray]:
    options = {"sample_posterior": True, "max_iter": 2, "skip_complete": True}
    return [
        IterativeImputer(random_state=10 * seed + k, **options).fit_transform(holed)
        for k in range(10)
    ]


IMPUTERS = {"skbm": our_imputations, "`IterativeImputer`": chained_equations}
KINDS = "normal", "skewed", "categorical", "curved"


def house_means(data: Path, n_repeats: int = 80, methods: Any = None) -> Iterator[Row]:
    houses = read(data, "houses")
    whole = np.c_[np.log(houses[["price", "sqft_living", "sqft_living15"]]), houses["lat"]]
    for label, method in (methods or IMPUTERS).items():
        biases, covered, times = [], [], []
        for seed in range(n_repeats):
            rng = np.random.default_rng(seed)
            holed = rng.choice(whole, 300, replace=False)
            holed[rng.random(300) < expit(stats.zscore(holed[:, 0])), 1] = np.nan
            seconds, imputations = cpu_timed(partial(method, holed, seed))
            column, truth = np.array(imputations)[:, :, 1], whole[:, 1].mean()
            biases.append(column.mean() - truth)
            covered.append(covers(column.mean(axis=1), column.var(axis=1, ddof=1) / 300, truth))
            times.append(seconds)
        yield {
            "Question": "a mean, houses",
            "Method": label,
            "Repeats": n_repeats,
            "Bias": f"{np.mean(biases):+.3f}",
            "Coverage": f"{np.mean(covered):.0%}",
            "CPU s": f"{np.mean(times):.1f}",
        }


def regression_rows(kind: str, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Whole rows, and the same with about 40% of x1 hidden, more often where y is large."""
    x2 = rng.normal(size=300)
    x1, g = 0.5 * x2 + 0.75**0.5 * rng.normal(size=300), rng.integers(2, size=300)
    x1 = {"skewed": np.exp(0.7 * x1), "categorical": 1.0 * (x1 > 0)}.get(kind, x1)
    y = 1 + x1 + 0.5 * (x2**2 if kind == "curved" else x2) + 0.5 * g + rng.normal(size=300)
    whole = pd.DataFrame({"x1": x1, "x2": x2, "g": g, "y": y})
    return whole, whole.assign(x1=whole.x1.mask(rng.random(300) < expit(stats.zscore(y) - 0.5)))


def least_squares(rows: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The three slopes, whose true values are 1, 0.5 and 0.5, and their variances."""
    x1, x2, g, y = np.transpose(np.asarray(rows, float))
    inputs = np.c_[x1, x2**2 if kind == "curved" else x2, g, np.ones(len(y))]
    found, squares = np.linalg.lstsq(inputs, y)[:2]
    return found[:3], (squares / (len(y) - 4) * np.linalg.inv(inputs.T @ inputs).diagonal())[:3]


def slopes(
    data: Path, n_repeats: int = 100, kinds: Any = KINDS, methods: Any = None
) -> Iterator[Row]:
    for kind in kinds:
        for label, method in (methods or IMPUTERS).items():
            biases, covered, times = [], [], []
            for seed in range(n_repeats if kind == "normal" else 2 * n_repeats // 5):
                holed = regression_rows(kind, np.random.default_rng(seed))[1].to_numpy()
                seconds, imputations = cpu_timed(partial(method, holed, seed))
                found, variances = np.swapaxes([least_squares(X, kind) for X in imputations], 0, 1)
                biases.append(found.mean(axis=0) - [1, 0.5, 0.5])
                covered.append(covers(found, variances, np.array([1, 0.5, 0.5])))
                times.append(seconds)
            yield {
                "Question": f"slopes, {kind} predictor",
                "Method": label,
                "Repeats": len(times),
                "Bias": ", ".join(f"{bias:+.3f}" for bias in np.mean(biases, axis=0)),
                "Coverage": ", ".join(f"{share:.0%}" for share in np.mean(covered, axis=0)),
                "CPU s": f"{np.mean(times):.1f}",
            }


def coverage(data: Path) -> Iterator[Row]:
    yield from slopes(data)
    yield from house_means(data)


def outliers(data: Path) -> Iterator[Row]:
    """Each method is fitted to normal rows alone."""

    def neighbours(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        scaler = StandardScaler().fit(train)
        index = NearestNeighbors(n_neighbors=5).fit(scaler.transform(train))
        return -index.kneighbors(scaler.transform(test))[0].mean(axis=1)

    def scorer(cls: type) -> Callable[..., np.ndarray]:
        return lambda train, test: cls(random_state=0).fit(train).score_samples(test)

    sets, plain = load(data, "outliers"), None
    methods = {
        f"`{cls.__name__}`": scorer(cls) for cls in (BoltzmannOutlierDetector, IsolationForest)
    }
    for label, method in ({"distance to 5 neighbours": neighbours} | methods).items():
        found = []
        for name in sorted({key.split("/")[0] for key in sets}):
            seconds, scores = cpu_timed(
                partial(method, sets[f"{name}/X_train"], sets[f"{name}/X_test"])
            )
            found.append((roc_auc_score(sets[f"{name}/y_test"], -scores), seconds))
        aucs, seconds = np.transpose(found)
        plain = aucs if plain is None else plain
        yield {
            "Method": label,
            "Mean AUC": f"{aucs.mean():.3f}",
            "Worst set, less the neighbours'": f"{(aucs - plain).min():.3f}",
            "CPU s a set": f"{seconds.mean():.1f}",
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(
            synthetic=synthetic,
            imputation=imputation,
            imputed_bits=imputed_bits,
            coverage=coverage,
            outliers=outliers,
        )
