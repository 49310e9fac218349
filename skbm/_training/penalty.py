"""Where rows are few, held-out rows say whether a model of X needs a firmer penalty.

The formula's penalty suits most data, but a few hundred noisy rows may need ten times as much.
Shorter fits to the other rows try it at 1, 4, 16 and 64 times its strength, for as long as that
helps. The final fit sees every row.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from skbm._algorithms import gaps
from skbm._algorithms.partition import count_walks
from skbm._models.interface import Model
from skbm._training.fidelity import walks_from_everywhere
from skbm._training.held_out import Scores, climb, make_folds
from skbm._training.loop import Loop
from skbm._training.request import Request
from skbm._training.run import Run, first_memory
from skbm._training.trainer import Start, Trainer
from skbm._utils.threads import Workers

_FACTORS = 1, 4, 16, 64
_HELD_OUT = 0.25  # of the rows
_AIS_STEPS = 150


def _scores_within_clusters(
    model: Model, rows: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Log-likelihoods, as if each cluster had its share of the rows.

    A trial has no finish, so its own shares are off, by more than a penalty would gain.
    """
    modes, n_walks = model.modes, count_walks(model)
    assert modes is not None
    walks = walks_from_everywhere(model, n_walks, n_walks * _AIS_STEPS, rng, workers)
    found = walks.log_shares(modes.nearest(walks.chains.states()), len(modes))[0]
    lacks = np.where(np.isfinite(found), np.log(modes.shares) - found, 0)
    scores = gaps.rough_log_weights(model, rows, rng) - walks.log_totals()[0][0]
    return scores + lacks[modes.log_odds(rows).argmax(axis=1)]


def with_validated_penalty(
    run: Run, make_trainer: Callable[[Start], tuple[Trainer, Model]]
) -> Request:
    """The request of a run yet to begin: as it is, unless another penalty is surely better."""
    plan, workers = run.plan, run.workers
    folds = make_folds(run.table, _HELD_OUT, np.random.default_rng([run.seed, 0, 5]))[:1]
    if not folds:
        return plan.request
    training, held_out = folds[0]

    @cache
    def score(alpha: float) -> Scores:
        # The same prior weighs more against the mean of fewer rows.
        scaled = alpha / (1 - _HELD_OUT)
        request = replace(plan.request, validated_alpha=scaled, n_iter=plan.n_iter // 2)
        trial = Run(training, request, make_trainer, first_memory(run.seed), workers)
        with workers.progress("Choosing alpha", trial.n_updates, "update"):
            Loop(trial).run()
        # Each trial gets the same random numbers, which leaves less noise in their differences.
        model, rng = trial.trainer.model(), np.random.default_rng([run.seed, 0, 7])
        rows = held_out.draw(slice(None), rng)
        return Scores.of([_scores_within_clusters(model, rows, rng, workers)], folds)

    alpha, scores = climb((factor * plan.alpha for factor in _FACTORS), score)
    if not scores.surely_beat(score(plan.alpha)):
        return plan.request
    return replace(plan.request, validated_alpha=alpha)
