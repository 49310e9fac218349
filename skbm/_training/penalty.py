"""Where rows are few, held-out rows say whether a model of X needs a firmer penalty.

The formula's penalty suits most data, but a few hundred noisy rows may need ten times as much.
Shorter fits to the other rows try it at 1, 4, 16 and 64 times its strength, for as long as that
helps. The final fit sees every row.

A trial is scored on how well it predicts some cells of a held-out row from the others. Unlike the
likelihood, that does not depend on the weights of its modes, which only calibration puts right.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from skbm._algorithms.ais import run_ais
from skbm._models.interface import Model
from skbm._models.units.units import Units
from skbm._training.held_out import Scores, climb, make_folds
from skbm._training.loop import Loop
from skbm._training.memory import first_memory
from skbm._training.request import Request
from skbm._training.run import Run
from skbm._training.trainer import Start, Trainer
from skbm._utils.threads import Workers

_FACTORS = 1, 4, 16, 64
_HELD_OUT = 0.25  # of the rows
_PARTS = 4  # into which a row's cells are dealt, to be predicted from the rest in turn
_CHAINS, _SWEEPS = 4, 24  # for each prediction


def _predictive_scores(
    model: Model, rows: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Each row's sum over its cells of log p(cell | the cells of the other parts)."""
    visible = Units(model.visible.kinds)
    parts = rng.integers(_PARTS, size=(len(rows), len(visible.kinds))).repeat(visible.sizes, axis=1)
    means = np.zeros(rows.shape)
    for part in range(_PARTS):
        asked = parts == part
        annealed = run_ais(model, np.where(asked, np.nan, rows), _CHAINS, _SWEEPS, rng, workers)
        found = annealed.means(annealed.chains.average(_SWEEPS, workers))[0]
        means[asked] = found[:, : visible.n_units][asked]
    return visible.log_densities(rows, visible.fields_at(means))


def with_validated_penalty(
    run: Run, make_trainer: Callable[[Start], tuple[Trainer, Model]]
) -> Request:
    """The request of a run yet to begin: as it is, unless another penalty is surely better."""
    plan = run.plan
    workers = run.workers
    folds = make_folds(run.dataset, _HELD_OUT, np.random.default_rng([run.seed, 0, 5]))[:1]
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
        model = trial.trainer.model()
        rng = np.random.default_rng([run.seed, 0, 7])
        rows = held_out.draw(slice(None), rng)
        return Scores.of([_predictive_scores(model, rows, rng, workers)], folds)

    alpha, scores = climb((factor * plan.alpha for factor in _FACTORS), score)
    if not scores.surely_beat(score(plan.alpha)):
        return plan.request
    return replace(plan.request, validated_alpha=alpha)
