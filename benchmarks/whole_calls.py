"""Whole calls on a data frame, each as a multiple of a call that its user knows the cost of."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import Row, load, main, median_times, timed
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables import declared, forest_fills, our_fills, read
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannImputer


class Ratio(NamedTuple):
    work: str
    seconds: float
    yardstick: str
    its_seconds: float


def _beside(work: str, call: Callable[[], Any], yardstick: str, other: Callable[[], Any]) -> Ratio:
    seconds, its_seconds = median_times(call, other, rounds=15, enough=5)
    return Ratio(work, seconds, yardstick, its_seconds)


def _first_call(model: Any, call: Callable[[Any], Any]) -> Callable[[], Any]:
    """On a fresh copy each time, which has kept nothing from an earlier call."""
    stored = pickle.dumps(model)
    return lambda: call(pickle.loads(stored))


def census(data: Path) -> Iterator[Ratio]:
    X = pd.read_csv(data / "tables/adult.csv.gz", nrows=10_000)
    y = X.pop("income")
    boosting = "boosting's fit", partial(HistGradientBoostingClassifier().fit, declared(X), y)
    pipeline = make_pipeline(RBM(random_state=0), LogisticRegression(max_iter=1000))
    yield _beside("census, a default pipeline's fit", partial(pipeline.fit, X, y), *boosting)
    rbm = pipeline[0]
    yield _beside("the `RBM`'s own part of that", partial(rbm.fit_transform, X, y), *boosting)

    coder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    ).fit(X)
    for name, rows in {"all rows": X, "one row": X[:1]}.items():
        other = "a scaler and a one-hot encoder", partial(coder.transform, rows)
        yield _beside(f"its `transform`, {name}", partial(rbm.transform, rows), *other)

    density = RBM(random_state=0)
    yield _beside("census, a fit for the likelihood", partial(density.fit, X), *boosting)
    sampling = _first_call(density, lambda model: model.sample(1000))
    yield _beside("then 1,000 samples", sampling, *boosting)


def digits(data: Path) -> Iterator[Ratio]:
    rbm = RBM(random_state=0)
    fit = "the fit", timed(partial(rbm.fit, load(data, "mnist")["X_train"][:3000] > 127))[0]
    first = timed(partial(rbm.sample, 200))[0]
    yield Ratio("3,000 MNIST rows, the first `sample(200)`", first, *fit)
    yield Ratio("a later `sample(1)`, on average", timed(lambda: _one_by_one(rbm))[0] / 20, *fit)


def _one_by_one(rbm: RBM) -> None:
    for _ in range(20):
        rbm.sample(1)


def _factor_table(width: int) -> np.ndarray:
    """Numbers that share three factors, with a fifth of the cells missing."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1000, 3)) @ rng.normal(size=(3, width))
    table += rng.normal(size=table.shape)
    return np.where(rng.random(table.shape) < 0.2, np.nan, table)


def imputer(data: Path) -> Iterator[Ratio]:
    for name in "adult", "houses":
        table = read(data, name).sample(4000, random_state=0).reset_index(drop=True)
        holed = table.mask(np.random.default_rng(0).random(table.shape) < 0.2)
        forest = "MissForest", partial(forest_fills, holed, 0)
        yield _beside(f"the imputer, {name}", partial(our_fills, holed, 0), *forest)
    wide, narrow = (
        partial(BoltzmannImputer(random_state=0).fit(table).transform, table[:300])
        for table in map(_factor_table, (100, 10))
    )
    yield _beside("its `transform`, 100 columns", wide, "10 columns", narrow)


def calls(data: Path) -> Iterator[Row]:
    for suite in census, digits, imputer:
        for ratio in suite(data):
            yield {
                "Work": ratio.work,
                "Seconds": f"{ratio.seconds:.3g}",
                "Beside": ratio.yardstick,
                "Its seconds": f"{ratio.its_seconds:.3g}",
                "Ratio": f"{ratio.seconds / ratio.its_seconds:.2g}",
            }


if __name__ == "__main__":
    with threadpool_limits(1):
        main(calls=calls)
