"""What "auto" means for the steps and the chains: a recipe for each kind of work.

``doc/settings.md`` gives the gist, and the numbers are here alone. The penalty is alpha |w|^2 / 2
against the mean log-likelihood of n rows, so a normal prior of precision p is alpha = p / n.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skbm._training.workload import Workload

DENSITY_OBJECTIVES = "likelihood", "generative"
LABEL_OBJECTIVES = "hybrid", "discriminative"
_BATCH_SIZE = 64
_FEWEST_UPDATES = 2000  # Adam's steps are small, and a large weight takes many of them to grow
_TIED_PRECISION = 1.5  # of the prior on weights that hold neighbouring columns together
_GAUSSIAN_PRECISION = 0.3  # for each Gaussian column, whose density can overfit without limit
_TOKEN_ALPHA = 1e-4  # for fits that are too short to overfit
_WEAK_ALPHA = 3e-4
_CHEAP_WORK = 5e8  # updates times weights: about a second
_PUZZLE_WIDTH = 16  # a few rows so narrow may state a whole rule, such as parity


class Task(NamedTuple):
    """The choices that come before a recipe."""

    family: str
    objective: str
    solver: str
    optimizer: str
    n_hidden: int
    l1_ratio: float
    generative_weight: float
    tied: float = 0.0  # from 0 to 1: how closely the columns hold each other
    coherent: float = 0.0  # likewise, how far many of them move as one

    @property
    def by_chains(self) -> bool:
        return self.solver not in ("exact", "pseudolikelihood")

    @property
    def weighs_strata(self) -> bool:
        is_density = self.objective in DENSITY_OBJECTIVES
        return is_density and self.solver == "pcd" and self.optimizer == "adam"


class Recipe(NamedTuple):
    batch_size: float
    n_updates: float
    learning_rate: float
    alpha: float
    batch_growth: float = 1.0  # the factor by which the batch has grown, and the chains have not


class ChainRecipe(NamedTuple):
    per_row: float  # of a batch
    n_sweeps: float


def ramp(value: float, start: float, end: float) -> float:
    """Rises from 0 to 1. Unlike a threshold, it changes little when the rows change little."""
    return float(np.clip((value - start) / (end - start), 0, 1))


def separateness(work: Workload) -> float:
    """0 for one cloud of rows, rising to 1 where a fair share of them lie in separate clusters."""
    return ramp(work.apart, 0.03, 0.05)


def _density_alpha(task: Task, work: Workload) -> float:
    """The more noise the columns hold, the firmer the prior. Tied columns need large weights."""
    noisiness = 1 if work.n_gaussian else min(2 * work.entropy / work.n_columns, 1.4) ** 1.5
    n_rows = max(work.n_against_prior, 400)
    alpha = noisiness * work.entropy / (15 * n_rows)
    alpha -= task.tied * max(alpha - _TIED_PRECISION / n_rows, 0)
    return alpha + _GAUSSIAN_PRECISION * work.n_gaussian / max(work.n_against_prior, 100)


def _density_updates(task: Task, work: Workload) -> float:
    """The updates grow as the root of the rows, as the precision of an estimate does."""
    patience = 200 if task.solver == "cd" else 100  # its short chains learn hard rules slowly
    n_updates = min(max(patience * math.sqrt(work.n_rows), _FEWEST_UPDATES), 20_000)
    if work.n_visible > _PUZZLE_WIDTH or work.n_rows < 3:  # few rows teach little
        n_updates = min(n_updates, patience * max(work.n_effective / 10, 1))
    # A model far larger than its table has learnt the rows by heart after 100 epochs.
    cheap = _CHEAP_WORK / (work.n_visible * max(task.n_hidden, 1))
    return min(n_updates, max(cheap, 100 * math.ceil(work.n_rows / _BATCH_SIZE)))


def _density(task: Task, work: Workload) -> Recipe:
    """Under Adam every weight moves by about the rate, so it falls with the root of the units."""
    n_updates = _density_updates(task, work)
    alpha = _density_alpha(task, work)
    # At an RBM's rate, a deep machine digs modes that its chains never find.
    caution = 0.5 if task.family == "deep" else 1
    if task.optimizer == "sgd":
        return Recipe(10, 4 * n_updates, 0.05 * caution, alpha)
    rate = min(0.18 / math.sqrt(work.n_visible + task.n_hidden), 0.05) * caution
    if not task.n_hidden:
        # The likelihood is concave, and the noise of a small batch is pure loss. The rate falls as
        # a cube, whose mean is half a straight line's.
        return Recipe(4 * _BATCH_SIZE, n_updates / 2, 2 * rate, alpha)
    return Recipe(_BATCH_SIZE, n_updates, rate, alpha)


def _density_of_bits(task: Task, work: Workload) -> Recipe:
    """Past some 30,000 rows the noise of the steps costs more than overfitting does."""
    usual = _density(task, work)
    plenty = ramp(work.n_rows, 30_000, 60_000)
    growth = 1 + 1.5 * plenty
    return usual._replace(
        batch_size=usual.batch_size * growth,
        n_updates=usual.n_updates * (1 + plenty / 2),
        alpha=usual.alpha * (1 - plenty / 2),
        batch_growth=growth,
    )


def _density_with_couplings(task: Task, work: Workload) -> Recipe:
    """Hidden units learn only what the couplings miss, and smoothing holds their weights too."""
    usual = _density(task, work)
    # Only large weights can keep samples out of the space between separate clusters.
    precision = _TIED_PRECISION / math.sqrt(work.n_strata)
    n_updates = max(50 * math.sqrt(work.n_rows), _FEWEST_UPDATES)
    return usual._replace(
        n_updates=min(usual.n_updates, n_updates),
        learning_rate=2 * usual.learning_rate,
        alpha=(precision + _GAUSSIAN_PRECISION * work.n_gaussian) / work.n_against_prior,
    )


def _exact(task: Task, work: Workload) -> Recipe:
    """A gradient without noise allows large steps."""
    return Recipe(min(work.n_rows, 20_000), 1000, 0.1, _density_alpha(task, work))


def _pseudolikelihood(task: Task, work: Workload) -> Recipe:
    alpha = _density_alpha(task, work)
    if task.l1_ratio:  # the extended Bayesian information criterion (Foygel and Drton 2010)
        alpha = math.sqrt(math.log(work.n_effective * work.n_visible + 1) / work.n_effective)
    return Recipe(min(work.n_rows, 2**24 / work.n_visible), 400, 0.1, alpha)


def _features_by_plain_steps(task: Task, work: Workload) -> Recipe:
    """Large steps stir the chains, which suits the features of images.

    A short run on few rows would end in a rugged model, whose own equilibrium is one or two of its
    pits. So it takes smaller steps and a firmer prior.
    """
    most = 30_000
    n_updates = 0.4 * min(_density(task, work).n_updates, 8000)
    n_updates = min(max(n_updates, work.n_rows / 2), most)
    rate = min(60 / work.entropy * (n_updates / most) ** 0.3, 1.1)
    alpha = work.entropy * max(0.11 / max(work.n_against_prior, 3000), 5e-6)
    return Recipe(_BATCH_SIZE / 2, n_updates, rate * min(16 / task.n_hidden**0.5, 1), alpha)


def _features_of_a_table(task: Task, work: Workload) -> Recipe:
    """More updates, or a penalty, would wear away the random directions that the units start at."""
    n_updates = max(1.5 * math.sqrt(work.n_rows), 100)
    return _density(task, work)._replace(n_updates=n_updates, alpha=_TOKEN_ALPHA)


def _features_of_words(task: Task, work: Workload) -> Recipe:
    """A small batch holds too few of the words to show their topics."""
    usual = _features_of_a_table(task, work)
    batch_size = min(max(work.n_rows / 8, _BATCH_SIZE), 500)
    return usual._replace(batch_size=batch_size, learning_rate=2 * usual.learning_rate)


def _labels(task: Task, work: Workload) -> Recipe:
    """Held-out rows choose among so many updates or fewer, and stopping serves as the penalty."""
    usual = _density(task, work)
    return usual._replace(
        batch_size=_BATCH_SIZE,
        n_updates=usual.n_updates / 2,
        alpha=task.generative_weight * usual.alpha,
    )


def choose_recipe(task: Task, work: Workload) -> Recipe:
    """The first one that applies."""
    for_features = task.objective == "features"
    for_likelihood = task.objective == "likelihood" and task.optimizer == "adam"
    recipes: list[tuple[bool, Callable[[Task, Workload], Recipe]]] = [
        (task.solver == "exact", _exact),
        (task.solver == "pseudolikelihood", _pseudolikelihood),
        (task.objective in LABEL_OBJECTIVES, _labels),
        (for_features and task.optimizer == "sgd", _features_by_plain_steps),
        (for_features and work.are_words, _features_of_words),
        (for_features and work.reading == "table", _features_of_a_table),
        (for_likelihood and work.reading == "bits", _density_of_bits),
        (for_likelihood and task.n_hidden > 0 and work.n_levels > 0, _density_with_couplings),
    ]
    recipe = next((recipe for applies, recipe in recipes if applies), _density)
    return recipe(task, work)


def choose_chains(task: Task, work: Workload, alpha: float) -> ChainRecipe:
    if task.solver == "tempering":  # a sweep for the even pairs of levels, and one for the odd
        return ChainRecipe(1, 2)
    if task.objective == "features":
        return ChainRecipe(0.5, 1 if work.are_words else 2)
    if task.optimizer == "sgd" or task.objective in LABEL_OBJECTIVES:
        return ChainRecipe(0.5, 1)
    if not task.n_hidden:  # chains are the only noise, and a rare mode can hold much covariance
        return ChainRecipe(1, 3 if work.n_levels else 8)

    # Chains mix slowly beside separate clusters, in depth, and in wide rows with large weights.
    large_weights = ramp(alpha, 1.2 * _WEAK_ALPHA, _WEAK_ALPHA)
    slowness = max(separateness(work), task.family == "deep")
    if work.n_levels:
        n_sweeps = 5.0
    else:
        slowness = max(slowness, large_weights * ramp(work.n_columns, 100, 110))
        n_sweeps = 6 + large_weights * np.clip(work.n_columns / 7 - 6, 0, 9)
    if_slow = 10 + 2 * large_weights
    return ChainRecipe((1 + slowness) / 2, n_sweeps + slowness * (if_slow - n_sweeps))


def brief_fit(n_rows: int, n_models: int = 1) -> dict[str, Any]:
    """The machine of the imputer and the outlier detector, whose couplings do most of the work."""
    n_updates = 20 * math.sqrt(n_rows / n_models**0.5)
    return {"n_components": 64, "n_iter": math.ceil(n_updates / math.ceil(n_rows / _BATCH_SIZE))}
