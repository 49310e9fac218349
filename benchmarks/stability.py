"""Whether default fits keep up with a plain mixture, and their samples with the rows."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import Row, cpu_timed, load, main
from fidelity import magnet, watched
from likelihood import NAMES
from mixtures import generate
from scipy.special import logsumexp, softmax
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannMachine

MODELS = {"`RBM()`": RBM, "`RBM(32)`": partial(RBM, 32), "`BoltzmannMachine()`": BoltzmannMachine}
SEEDS = range(3)
N_MIXTURES = 12  # three of each kind
MIXTURE_SIZES = 1, 2, 4, 8, 16, 32


class Task(NamedTuple):
    name: str
    train: Any
    test: Any
    plain: float  # a plain mixture's mean log-likelihood of the test rows
    visible: str = "auto"


def _fit_mixture(
    indicators: np.ndarray, column_of: np.ndarray, size: int, rng: np.random.Generator
) -> Callable[[np.ndarray], np.ndarray]:
    """Independent columns in each part, by expectation maximisation. Returns a row's scorer."""
    members = rng.dirichlet(np.ones(size), len(indicators))
    same_column = column_of[:, None] == column_of
    for _ in range(60):
        counts = members.T @ indicators + 0.5
        log_rates = np.log(counts / (counts @ same_column))
        log_shares = np.log((members.sum(axis=0) + 0.5) / (len(members) + 0.5 * size))
        members = softmax(indicators @ log_rates.T + log_shares, axis=1)
    return lambda rows: logsumexp(rows @ log_rates.T + log_shares, axis=1)


def with_mixture(name: str, train: Any, test: Any) -> Task:
    """A fifth of the training rows choose the mixture's size."""
    both = pd.DataFrame(np.vstack([train, test]))
    codes = [pd.get_dummies(both[column]).to_numpy(float) for column in both]
    column_of = np.repeat(np.arange(len(codes)), [each.shape[1] for each in codes])
    seen, unseen = np.split(np.hstack(codes), [len(train)])
    rng = np.random.default_rng(0)
    held = rng.random(len(seen)) < 0.2
    scores = [
        _fit_mixture(seen[~held], column_of, k, rng)(seen[held]).mean() for k in MIXTURE_SIZES
    ]
    best = _fit_mixture(seen, column_of, MIXTURE_SIZES[np.argmax(scores)], rng)
    return Task(name, train, test, best(unseen).mean())


def science(data: Path) -> Iterator[Task]:
    for name in "genomes", "senate", "spikes":
        splits = load(data, f"science/{name}")
        yield with_mixture(name, splits["train"], splits["test"])
    answers = pd.read_csv(data / "science/symptoms.csv").sample(frac=1, random_state=0)
    cut = 3 * len(answers) // 4
    yield with_mixture("symptoms", answers[:cut], answers[cut:])


def density(data: Path) -> Iterator[Task]:
    for name in NAMES:
        splits = load(data, f"density/{name}")
        yield with_mixture(name, splits["train"], splits["test"])


def magnets(data: Path) -> Iterator[Task]:
    for side, beta in product((8, 12, 16), (0.3, 0.42, 0.5)):
        rows = (magnet(side, beta, 4000, np.random.default_rng(0)) > 0).astype(np.uint8)
        yield with_mixture(f"{side}, β = {beta}", rows[:3000], rows[3000:])


def mixtures(data: Path) -> Iterator[Task]:
    for number in range(N_MIXTURES):
        case = generate(number)
        plain = logsumexp(case.log_joint(case.test), axis=1).mean()
        yield Task(f"{case.kind} {number}", case.train, case.test, plain, case.model().visible)


def mean_error(samples: Any, rows: Any) -> float:
    """The mean gap between the columns' means, each as a share of its column's range."""
    samples, rows = np.asarray(samples, float), np.asarray(rows, float)
    ranges = np.nanmax(rows, axis=0) - np.nanmin(rows, axis=0)
    gaps = abs(np.nanmean(samples, axis=0) - np.nanmean(rows, axis=0))
    return float(np.mean(gaps / np.where(ranges > 0, ranges, 1)))


def fit_task(task: Task, model: Any) -> Row:
    model.set_params(visible=task.visible)
    (seconds, _), early = watched(partial(cpu_timed, partial(model.fit, task.train)))
    (score, samples), late = watched(lambda: (model.score(task.test), model.sample(1000)))
    return {
        "name": task.name,
        "behind": task.plain - score,
        "close": task.plain - score <= max(1, 0.03 * abs(task.plain)),
        "means": mean_error(samples, task.train),
        "warned": early or late,
        "seconds": seconds,
    }


def table(suite: Callable[[Path], Iterator[Task]], data: Path) -> Iterator[Row]:
    tasks = list(suite(data))
    for label, make in MODELS.items():
        fits = pd.DataFrame(
            fit_task(task, make(random_state=seed)) for task, seed in product(tasks, SEEDS)
        )
        worst = fits.loc[fits.behind.idxmax()]
        yield {
            "Model": label,
            "Within 1 nat or 3% of the mixture": f"{fits.close.sum()} of {len(fits)}",
            "Nats behind it: median; worst": (
                f"{fits.behind.median():+.2f}; {worst.behind:+.2f} ({worst['name']})"
            ),
            "Worst error of the samples' means": f"{fits.means.max():.3f}",
            "Warned": fits.warned.sum(),
            "Median fit (CPU s)": f"{fits.seconds.median():.1f}",
        }


if __name__ == "__main__":
    suites = science, density, magnets, mixtures
    with threadpool_limits(1):
        main(**{f"stable_{suite.__name__}": partial(table, suite) for suite in suites})
