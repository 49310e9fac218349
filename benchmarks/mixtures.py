"""Default fits to generated mixtures, whose likelihood and clusters are known."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import Row, cpu_timed, main
from scipy.special import logsumexp, softmax

from skbm import RBM

KINDS = "binary", "categorical", "gaussian", "repeated"
N_CASES, N_CODES = 40, 4


class Case(NamedTuple):
    kind: str
    train: np.ndarray
    labels: np.ndarray
    test: np.ndarray

    def model(self, n_components: int = 256) -> RBM:
        visible = "binary" if self.kind == "repeated" else self.kind
        return RBM(n_components, visible=visible, random_state=0)

    def log_joint(self, rows: np.ndarray) -> np.ndarray:
        """Under the mixture of the right size, fitted with the true clusters as its start."""
        members = np.eye(self.labels.max() + 1)[self.labels]
        members = members[:, members.any(axis=0)]
        for _ in range(5):
            members = softmax(self._log_joint(self.train, members), axis=1)
        return self._log_joint(rows, members)

    def _log_joint(self, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
        sizes = members.sum(axis=0)[:, None] + 1e-9
        log_shares = np.log(sizes[:, 0] / sizes.sum())
        if self.kind == "gaussian":
            means = members.T @ self.train / sizes
            variances = ((self.train - members @ means) ** 2).sum(0) / (len(members) - len(means))
            squares = ((rows[:, None] - means) ** 2 / variances).sum(axis=2)
            return log_shares - (squares + np.log(2 * np.pi * variances).sum()) / 2
        codes = np.arange(N_CODES if self.kind == "categorical" else 2)
        train, rows = ((X[:, :, None] == codes).reshape(len(X), -1) for X in (self.train, rows))
        rates = (members.T @ train + 0.5) / (sizes + 0.5 * len(codes))
        return log_shares + rows @ np.log(rates).T


def generate(number: int) -> Case:
    rng, kind = np.random.default_rng(number), KINDS[number % len(KINDS)]
    n_clusters, width, n_rows = (
        round(np.exp(rng.uniform(*np.log(ends)))) for ends in ((2, 20), (20, 300), (200, 5000))
    )
    shares = 0.01 + (1 - 0.01 * n_clusters) * rng.dirichlet(np.full(n_clusters, 0.7))
    labels, shape = rng.choice(n_clusters, n_rows + 2000, p=shares), (n_rows + 2000, width)
    if kind == "gaussian":
        centres = rng.normal(size=(n_clusters, width))
        rows = centres[labels] + rng.uniform(0.2, 1) * rng.normal(size=shape)
    else:
        n_codes = N_CODES if kind == "categorical" else 2
        noisy = rng.random(shape) < (0 if kind == "repeated" else rng.uniform(0.02, 0.2))
        centres = rng.integers(n_codes, size=(n_clusters, width))
        rows = np.where(noisy, rng.integers(n_codes, size=shape), centres[labels])
    return Case(kind, rows[:n_rows], labels[:n_rows], rows[n_rows:])


def fit_case(number: int, **params: Any) -> Row:
    case = generate(number)
    model = case.model().set_params(**params)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        seconds, _ = cpu_timed(partial(model.fit, case.train))
        ours, samples = model.score(case.test), model.sample(2000)
    theirs = logsumexp(case.log_joint(case.test), axis=1).mean()
    found, wanted = (softmax(case.log_joint(X), axis=1).mean(axis=0) for X in (samples, case.train))
    apart = abs(found - wanted).max()
    return {
        "kind": case.kind,
        "behind": theirs - ours,
        "apart": apart,
        "close": ours >= theirs - max(1, 0.03 * abs(theirs)) and apart <= 0.05,
        "warned": any("Convergence" in type(each.message).__name__ for each in caught),
        "seconds": seconds,
    }


def summarise_fits(fits: pd.DataFrame) -> Iterator[Row]:
    for kind, some in fits.groupby("kind"):
        yield {
            "Columns": kind,
            "Close": f"{some.close.sum()} of {len(some)}",
            "Not close, with no warning": (~some.close & ~some.warned).sum(),
            "Nats behind: median, worst": f"{some.behind.median():.2f}, {some.behind.max():.2f}",
            "Worst error of a share": f"{some.apart.max():.3f}",
            "Median fit (CPU s)": f"{some.seconds.median():.0f}",
        }


def mixtures(data: Path) -> Iterator[Row]:
    return summarise_fits(pd.DataFrame(map(fit_case, range(N_CASES))))


if __name__ == "__main__":
    main(mixtures=mixtures)
