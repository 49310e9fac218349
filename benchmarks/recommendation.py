"""Implicit feedback: an RBM's reconstructions beside popularity and a linear method."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, load, main
from threadpoolctl import threadpool_limits

from skbm import RBM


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
    with threadpool_limits(1):
        main(recommendation=recommendation)
