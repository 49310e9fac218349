"""Where rows are few, held-out rows say whether a model of X needs a firmer penalty.

The recipe's penalty suits most data, but a few hundred noisy rows may need ten times as much.
Shorter fits to the other rows try it at 1, 4, 16 and 64 times its strength, for as long as that
helps. The final fit sees every row.

A trial is scored by a composite likelihood (Lindsay 1988): how well it predicts some cells of a
held-out row from the others. Unlike the likelihood, that does not depend on the weights of its
modes, which only calibration puts right.
"""

from functools import cache

import numpy as np

from skbm._algorithms.ais import run_ais
from skbm._models.interface import Model
from skbm._models.units.units import Units
from skbm._training.held_out import Scores, climb, make_folds
from skbm._training.planner import Chosen
from skbm._training.randomness import Purpose, generator
from skbm._training.run import Run
from skbm._utils.threads import Workers

_FACTORS = 1, 4, 16, 64
_HELD_OUT = 0.25  # of the rows
_PARTS = 4  # into which a row's cells are dealt, to be predicted from the rest in turn
_CHAINS = 4  # for each prediction
_SWEEPS = 24


def _predictive_scores(
    model: Model, rows: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Each row's sum over its cells of log p(cell | the cells of the other parts)."""
    visible = Units(model.visible.kinds)
    parts = rng.integers(_PARTS, size=(len(rows), len(visible.kinds))).repeat(visible.sizes, axis=1)
    predictions = np.zeros(rows.shape)
    for part in range(_PARTS):
        asked = parts == part
        annealed = run_ais(model, np.where(asked, np.nan, rows), _CHAINS, _SWEEPS, rng, workers)
        means, _ = annealed.means(annealed.chains.average(_SWEEPS, workers))
        predictions[asked] = means[:, : visible.n_units][asked]
    return visible.log_densities(rows, visible.fields_at(predictions))


def with_validated_penalty(run: Run) -> Run:
    """A run that has yet to begin; or another, if a firmer penalty is surely better."""
    job = run.job
    plan = run.plan
    seed = job.memory.seed
    folds = make_folds(run.dataset, _HELD_OUT, generator(seed, Purpose.FOLDS))
    if not folds:
        return run
    fold = folds[0]
    shorter = job.asking(n_iter=plan.n_iter // 2)

    @cache
    def score(alpha: float) -> Scores:
        # The same prior weighs more against the mean of fewer rows.
        scaled = Chosen(alpha=alpha / (1 - _HELD_OUT))
        trial = Run(shorter._replace(dataset=fold.training, chosen=scaled))
        trial.train("Choosing alpha")
        # Each trial gets the same random numbers, which leaves less noise in their differences.
        rng = generator(seed, Purpose.PREDICTIONS)
        rows = fold.held_out.draw(slice(None), rng)
        scores = _predictive_scores(trial.trainer.model(), rows, rng, run.workers)
        return Scores.of([scores], [fold])

    alpha, scores = climb((factor * plan.alpha for factor in _FACTORS), score)
    if not scores.surely_beat(score(plan.alpha)):
        return run
    return Run(job._replace(chosen=Chosen(alpha=alpha), modes=run.summary.modes))
