"""The classifiers beside a tuned logistic regression and gradient boosting, on one thread."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, cpu_timed, main
from datasets import Split, banking, cut, mnist, news, plain_columns, raw_frame, small_tables
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.utils import shuffle
from tables import read
from threadpoolctl import threadpool_limits

from skbm import BoltzmannClassifier, RBMClassifier

OURS = {"`RBMClassifier()`": RBMClassifier(random_state=0)}


def tuned_regression() -> Any:
    grid = {"C": np.logspace(-2, 2, 9)}
    return GridSearchCV(LogisticRegression(max_iter=300), grid, scoring="neg_log_loss", cv=3)


def regression(*steps: Any) -> dict[str, Any]:
    return {"tuned logistic regression": make_pipeline(*steps, tuned_regression())}


def boosting(*steps: Any) -> dict[str, Any]:
    trees = HistGradientBoostingClassifier(random_state=0)
    return {"gradient boosting": make_pipeline(*steps, trees)}


def trial(model: Any, split: Split) -> tuple[float, float, float]:
    """The accuracy, the log loss, and the seconds to fit and predict."""
    X, y, X_test, y_test = split
    model = clone(model)
    seconds, chances = cpu_timed(lambda: model.fit(X, y).predict_proba(X_test))
    accuracy = accuracy_score(y_test, model.classes_[chances.argmax(axis=1)])
    return accuracy, log_loss(y_test, chances, labels=model.classes_), seconds


def compare(data: str, splits: list[Split], models: dict[str, Any]) -> Iterator[Row]:
    """The first model is the baseline of the worst set."""
    baseline = None
    for name, model in models.items():
        accuracies, losses, seconds = np.transpose([trial(model, split) for split in splits])
        baseline = losses if baseline is None else baseline
        worst = f"{(losses - baseline).max():+.3f}" if len(splits) > 1 else ""
        yield {
            "Data": data,
            "Model": name,
            "Accuracy": f"{accuracies.mean():.4f}",
            "Log loss": f"{losses.mean():.3f}",
            "Worst set's, less the first row's": worst,
            "CPU s": f"{seconds.sum():.1f}",
        }


def census(data: Path) -> Split:
    table = read(data, "adult").sample(20_000, random_state=0)
    return cut(table.drop(columns="income"), table.income.to_numpy(str), 10_000)


def classification(data: Path) -> Iterator[Row]:
    from skrub import TableVectorizer, ToCategorical

    models = regression(StandardScaler()) | boosting() | OURS
    yield from compare("24 tables", small_tables(data), models)
    coded = TableVectorizer(low_cardinality=ToCategorical(), cardinality_threshold=50)
    models = regression(plain_columns()) | boosting(coded) | OURS
    yield from compare("census, 10,000 rows", [census(data)], models)
    yield from compare("midwest", [raw_frame(data, "midwest")], models)
    yield from compare("banking", [banking(data)], regression() | OURS)
    yield from compare("news", [news(data, TfidfTransformer())], regression() | OURS)
    digits = cut(*shuffle(*load_digits(return_X_y=True), random_state=0), 900)
    per_class = {"`BoltzmannClassifier()`": BoltzmannClassifier(random_state=0)}
    yield from compare(
        "digits", [digits], regression(MaxAbsScaler()) | boosting() | OURS | per_class
    )
    perceptron = {"`MLPClassifier()`": make_pipeline(MaxAbsScaler(), MLPClassifier(random_state=0))}
    yield from compare("MNIST", [mnist(data)], perceptron | OURS)


def unlabelled(data: Path) -> Iterator[Row]:
    """Mean accuracy over five sets of 100 labels."""
    X, y, X_test, y_test = banking(data)
    some = np.unique(y)[:20]
    rows, test_rows = np.isin(y, some), np.isin(y_test, some)
    codes = partial(np.searchsorted, some)
    cases = {
        "20 classes of banking": (
            X[rows],
            codes(y[rows]),
            X_test[test_rows],
            codes(y_test[test_rows]),
        ),
        "news": news(data, TfidfTransformer()),
        "digits": cut(*shuffle(*load_digits(return_X_y=True), random_state=0), 1200),
    }
    for name, (X, y, *test) in cases.items():
        scores = []
        for seed in range(5):
            known = np.random.default_rng(seed).permutation(len(y)) < 100
            partly = np.where(known, y.astype(int), -1)
            ours = RBMClassifier(unlabeled=-1, random_state=seed)
            scores.append(
                [
                    ours.fit(X[known], y[known]).score(*test),
                    ours.fit(X, partly).score(*test),
                    LabelSpreading("knn").fit(X, partly).score(*test),
                ]
            )
        means = (f"{mean:.3f}" for mean in np.mean(scores, axis=0))
        yield (
            {"Data": name}
            | dict(
                zip(
                    ("Labelled rows alone", "With the others", "`LabelSpreading`"),
                    means,
                    strict=True,
                )
            )
            | {"Least gain": f"{np.diff(scores)[:, 0].min():+.3f}"}
        )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # of untidy columns
        main(classification=classification, unlabelled=unlabelled)
