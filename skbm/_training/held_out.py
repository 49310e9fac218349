"""Lets held-out rows choose a setting: stratified cross-validation, and a search along a line."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from skbm._training.dataset import Dataset
from skbm._utils.matrices import as_dense

Setting = TypeVar("Setting")

_FEWEST_TO_CHOOSE = 20  # fewer can choose nothing
_ENOUGH_HELD_OUT = 600  # rows, over all the folds
_MOST_FOLDS = 5
MOST_ROWS = 12_000  # a choice carries over from so many to all


class Fold(NamedTuple):
    training: Dataset
    held_out: Dataset


def _with_weights(dataset: Dataset, weights: np.ndarray) -> Dataset:
    return replace(dataset, weights=weights).subset(np.flatnonzero(weights))


def _are_tallies(dataset: Dataset, rng: np.random.Generator) -> np.ndarray:
    """Which rows stand for several, and share their cells with another row.

    Such rows count the outcomes of one case. Holding one out whole would leave only the other
    outcomes to train on.
    """
    several = dataset.weights >= 2
    if not several.any() or np.ptp(dataset.weights) == 0:
        return np.zeros(len(dataset), bool)
    direction = rng.random(dataset.coder.visible.n_units)
    keys = [
        np.nan_to_num(as_dense(dataset.read(part, graded=True))) @ direction
        for part in dataset.parts()
    ]
    rounded = np.concatenate(keys).round(9)
    _, copies, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    return several & (counts[copies] > 1)


def make_folds(dataset: Dataset, fraction: float, rng: np.random.Generator) -> list[Fold]:
    """Disjoint shares of the rows, each with its share of every class. Too few rows give none.

    The only row of a class always trains.
    """
    labels = np.zeros(len(dataset), int) if dataset.labels is None else dataset.labels
    class_sizes = np.bincount(labels)[labels]
    eligible = np.flatnonzero(class_sizes > 1)
    if len(eligible) < _FEWEST_TO_CHOOSE:
        return []
    # Rows are dealt round a circle, class by class, and each fold takes an arc of it.
    order = rng.permutation(eligible)
    order = order[np.argsort(labels[order], kind="stable")]
    places = np.full(len(dataset), 2.0)  # off the circle
    places[order] = (rng.random() + np.arange(len(order)) * fraction) % 1

    used = rng.random(len(dataset)) < MOST_ROWS / len(dataset)
    used |= class_sizes < _FEWEST_TO_CHOOSE
    wanted = math.ceil(_ENOUGH_HELD_OUT / (fraction * len(eligible)))
    n_folds = min(wanted, _MOST_FOLDS, int(1 / fraction))
    held = dataset.weights * (places // fraction == np.arange(n_folds)[:, None])
    tallies = _are_tallies(dataset, rng) & (places < 1)
    counts = dataset.weights[tallies].clip(max=2**50).astype(np.int64)
    held[:, tallies] = rng.multinomial(counts, [fraction] * n_folds + [0])[:, :n_folds].T
    pairs = [(used * (dataset.weights - own), used * own) for own in held]
    return [
        Fold(_with_weights(dataset, training), _with_weights(dataset, held_out))
        for training, held_out in pairs
        if training.any() and held_out.any()
    ]


class Scores(NamedTuple):
    """The log-likelihood of each held-out row of all the folds."""

    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, values: Iterable[np.ndarray], folds: list[Fold]) -> "Scores":
        weights = np.concatenate([fold.held_out.weights for fold in folds])
        return cls(np.concatenate(list(values)), weights / weights.sum())

    @property
    def mean(self) -> float:
        return float(self.weights @ self.values)

    def surely_beat(self, other: "Scores") -> bool:
        """Whether these scores lead by a standard error of the difference (Breiman et al. 1984)."""
        gains = self.values - other.values
        gain = self.weights @ gains
        return bool(gain > np.linalg.norm(self.weights * (gains - gain)))


def climb(
    settings: Iterable[Setting], score: Callable[[Setting], Scores]
) -> tuple[Setting, Scores]:
    """Tries settings in order, for as long as each beats the last. Returns the best."""
    pending = iter(settings)
    best = next(pending)
    best_scores = score(best)
    for setting in pending:
        found = score(setting)
        if not found.mean > best_scores.mean:
            break
        best = setting
        best_scores = found
    return best, best_scores
