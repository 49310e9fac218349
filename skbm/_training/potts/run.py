"""One fit of a Potts model: the loop, the finish and the audit."""

from typing import NamedTuple

import numpy as np

from skbm._models.potts.model import PottsModel
from skbm._training.audit import Trouble, find_family_trouble
from skbm._training.clusters import rows_to_cluster
from skbm._training.loop import Loop
from skbm._training.plan import Plan
from skbm._training.potts.learners import FollowsChains, FollowsData
from skbm._training.potts.subfamilies import with_right_shares, with_subfamilies
from skbm._training.potts.trainer import PottsTrainer

_WALKS_SHARE = 0.05  # of training's sweeps


class Outcome(NamedTuple):
    model: PottsModel
    loop: Loop
    pearson: float
    trouble: Trouble | None


def train_family(trainer: PottsTrainer, plan: Plan, rng: np.random.Generator) -> Outcome:
    learner = (FollowsChains if plan.solver == "pcd" else FollowsData)(trainer, plan, rng)
    loop, workers = Loop(learner).run(), trainer.workers
    typical = trainer.symbols[trainer.draw_rows(rows_to_cluster(len(trainer.base)), rng)]
    model = with_subfamilies(trainer.model(), typical, rng)
    if not isinstance(learner, FollowsChains):
        return Outcome(model, loop, np.nan, None)
    pearson, budget = (
        learner.fresh_pearson(),
        _WALKS_SHARE * loop.n_iter * plan.n_chains * plan.n_sweeps,
    )
    model = with_right_shares(model, typical, budget, rng, workers)
    pearsons = pearson, loop.curves["pearson"][-1]
    return Outcome(
        model, loop, pearson, find_family_trouble(model, *pearsons, plan, budget, rng, workers)
    )
