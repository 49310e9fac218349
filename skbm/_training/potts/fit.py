"""One fit of a Potts model: the loop, its subfamilies, the finish and the audit."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skbm._models.potts.model import PottsModel
from skbm._modes.audit import Trouble, advise, lagging_chains
from skbm._modes.clusters import find_modes, rows_to_cluster
from skbm._modes.ending import Ending
from skbm._modes.fidelity import lowest_usual_score
from skbm._modes.profile import Profile
from skbm._training.loop import Loop, announce
from skbm._training.plan import Plan
from skbm._training.potts.learners import FollowsChains, FollowsData, count_cycles
from skbm._training.potts.trainer import FamilyTrainer
from skbm._utils.threads import SERIAL

_COOLING = np.linspace(0, 2, 200).clip(max=1)[:, None]
_STAND_INS = 256


class Outcome(NamedTuple):
    model: PottsModel
    loop: Loop
    pearson: float
    fidelity: dict[str, float]
    trouble: Trouble | None
    is_skewed: bool  # whether its samples failed the audit


def with_subfamilies(
    model: PottsModel, rows: np.ndarray | None, rng: np.random.Generator
) -> PottsModel:
    """With the modes of some one-hot sequences. Without data, cooled chains stand in for them."""
    if rows is None:
        chains = model.population(_STAND_INS, rng)
        chains.sweep(_COOLING, SERIAL)
        rows = chains.states().astype(np.float32)
    modes = find_modes(model.visible.kinds, rows, np.ones(len(rows)), rng)
    return replace(model, base=np.log(modes.shares @ modes.means), modes=modes)


def _attempt(trainer: FamilyTrainer, plan: Plan, rng: np.random.Generator) -> Outcome:
    learner = (FollowsChains if plan.solver == "pcd" else FollowsData)(trainer, plan, rng)
    loop = Loop(learner).run()
    n_units = len(trainer.base)
    rows = trainer.tiles.one_hot(
        trainer.symbols[trainer.draw_rows(rows_to_cluster(n_units), rng)], np.float32
    )
    model = with_subfamilies(trainer.model(), rows, rng)
    if not isinstance(learner, FollowsChains):
        return Outcome(model, loop, np.nan, {}, None, False)
    profile = Profile.of(
        rows, np.ones(len(rows)), np.exp(trainer.base), sparse.eye_array(n_units, format="csr")
    )
    n_sweeps = plan.finish_share * loop.n_iter * plan.n_chains * plan.n_sweeps
    assert model.modes is not None
    seed = int(rng.integers(2**62))
    stray_score = lowest_usual_score(model.modes, rows)
    advice = advise(plan, model.modes)
    ending = Ending(profile._asdict(), plan.finishes, n_sweeps, advice, seed, stray_score)
    model, fidelity, verdict, _ = ending.run(model, trainer.workers)
    pearson = learner.fresh_pearson(model)
    return Outcome(
        model,
        loop,
        pearson,
        fidelity,
        lagging_chains(pearson, loop.curves["pearson"][-1], plan) or verdict.trouble,
        verdict.severity > 1,
    )


def train_family(
    make_trainer: Callable[[], FamilyTrainer], plan: Plan, n_bytes: float, rng: np.random.Generator
) -> Outcome:
    """If samples are skewed it trains on, with new chains to meet the modes that were missed.

    A false mode that outlasts that too is best left behind, by a new start.
    """
    trainer = make_trainer()
    announce(plan, count_cycles(plan, trainer), n_bytes)
    outcome = _attempt(trainer, plan, rng)
    if not (outcome.is_skewed and plan.may_train_again):
        return outcome
    slower = replace(plan, learning_rate=outcome.loop.learner.plan.learning_rate / 2)
    del outcome  # its optimiser is as large as the couplings
    outcome = _attempt(trainer, slower, rng)
    if not outcome.is_skewed:
        return outcome
    del outcome, trainer
    return _attempt(make_trainer(), slower, rng)
