"""Raw tables from read_csv, with default settings. ``doc/results.md`` has the measures."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import Row, cpu_timed, main
from scipy import stats
from scipy.special import expit
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import IterativeImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannImputer, RBMClassifier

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


def copula_rows(train: pd.DataFrame, seed: int) -> pd.DataFrame:
    from sdv.metadata import Metadata
    from sdv.single_table import GaussianCopulaSynthesizer

    model = GaussianCopulaSynthesizer(
        Metadata.detect_from_dataframes({"t": train}, infer_keys=None)
    )
    model.fit({"t": train})
    return model.sample(2000)["t"]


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
        "SDV's Gaussian copula": copula_rows,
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


def mice_fills(holed: pd.DataFrame, seed: int) -> pd.DataFrame:
    """With no mean matching, which suits a single best guess."""
    from miceforest import ImputationKernel

    labelled = holed.astype(dict.fromkeys(categorical(holed), "category"))
    kernel = ImputationKernel(labelled, mean_match_candidates=0, random_state=seed)
    kernel.mice(2, num_threads=1)
    return kernel.complete_data()


def our_fills(holed: pd.DataFrame, seed: int) -> pd.DataFrame:
    return BoltzmannImputer(random_state=seed).fit_transform(holed)


def fills(data: Path) -> Iterator[Row]:
    methods = {
        "mean or mode": plain_fills,
        "skbm": our_fills,
        "MissForest": forest_fills,
        "miceforest": mice_fills,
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


def covers(imputations: list[np.ndarray], truth: float) -> bool:
    """Rubin's rules, for a column's mean."""
    m, means = len(imputations), np.mean(imputations, axis=1)
    within = np.var(imputations, axis=1, ddof=1).mean() / len(imputations[0])
    between = (1 + 1 / m) * means.var(ddof=1)
    freedom = (m - 1) * (1 + within / between) ** 2
    return abs(means.mean() - truth) <= stats.t.ppf(0.975, freedom) * (within + between) ** 0.5


def coverage(data: Path, n_repeats: int = 100) -> Iterator[Row]:
    houses = read(data, "houses")
    whole = np.c_[np.log(houses[["price", "sqft_living", "sqft_living15"]]), houses["lat"]]

    def ours(holed: np.ndarray, seed: int) -> list[np.ndarray]:
        imputer = BoltzmannImputer(sample_posterior=True, random_state=seed).fit(holed)
        return [imputer.transform(holed)[:, 1] for _ in range(10)]

    def regression(holed: np.ndarray, seed: int) -> list[np.ndarray]:
        draws = (
            IterativeImputer(sample_posterior=True, max_iter=2, random_state=10 * seed + k)
            for k in range(10)
        )
        return [imputer.fit_transform(holed)[:, 1] for imputer in draws]

    for label, method in {"skbm": ours, "Bayesian regression": regression}.items():
        covered, times = [], []
        for seed in range(n_repeats):
            rng = np.random.default_rng(seed)
            holed = rng.choice(whole, 300, replace=False)
            holed[rng.random(300) < expit(stats.zscore(holed[:, 0])), 1] = np.nan
            seconds, imputations = cpu_timed(partial(method, holed, seed))
            covered.append(covers(imputations, whole[:, 1].mean()))
            times.append(seconds)
        yield {
            "Method": label,
            "Coverage": f"{np.mean(covered):.0%}",
            "CPU s": f"{np.mean(times):.1f}",
        }


def table_classes(data: Path) -> Iterator[Row]:
    def row(
        task: str, label: str, model: Any, X: Any, y: Any, measure: Callable[..., float]
    ) -> Row:
        found = []
        for seed in SEEDS:
            train, test, y_train, y_test = train_test_split(X, y, random_state=seed)
            seconds, fitted = cpu_timed(partial(model(seed).fit, train, y_train))
            found.append((measure(fitted, test, y_test), seconds))
        score, seconds = np.mean(found, axis=0)
        return {
            "Task": task,
            "Model": label,
            "Score": f"{score:.3f}",
            "Fit (CPU s)": f"{seconds:.1f}",
        }

    def auc(model: Any, X: Any, y: Any) -> float:
        return roc_auc_score(y, model.predict_proba(X)[:, 1])

    def f1(model: Any, X: Any, y: Any) -> float:
        return f1_score(y, model.predict(X))

    adult = read(data, "adult")
    y = adult.pop("income")
    for cls, X in (RBMClassifier, adult), (HistGradientBoostingClassifier, declared(adult)):
        yield row(
            "adult, AUC", f"`{cls.__name__}`", lambda s, cls=cls: cls(random_state=s), X, y, auc
        )
    sms = pd.read_csv(data / "tables" / "sms.tsv.gz", sep="\t", header=None, quoting=3)
    for label, step in {
        "words, `RBM`, logistic regression": RBM,
        "without the RBM": lambda **_: None,
    }.items():

        def model(seed: int, step: Any = step) -> Any:
            return make_pipeline(
                CountVectorizer(max_features=1000), step(random_state=seed), LogisticRegression()
            )

        yield row("SMS spam, F1", label, model, sms[1], sms[0] == "spam", f1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(synthetic=synthetic, fills=fills, coverage=coverage, table_classes=table_classes)
