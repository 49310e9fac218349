"""One fit of a Potts model: the loop, its subfamilies, and the ending that every family shares."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skbm._models.potts.model import PottsModel
from skbm._modes.audit import Trouble
from skbm._modes.clusters import find_modes, rows_to_cluster
from skbm._modes.ending import Ending, Outcome
from skbm._modes.fidelity import stray_threshold
from skbm._modes.profile import Profile
from skbm._training.diagnosis import expectations
from skbm._training.loop import Curves, Loop, announce
from skbm._training.plan import Plan
from skbm._training.potts.learners import FollowsChains, FollowsData, count_cycles
from skbm._training.potts.planner import Family, make_potts_plan
from skbm._training.potts.trainer import FamilyTrainer
from skbm._training.request import Request
from skbm._utils.threads import SERIAL

_COOLING = np.linspace(0, 2, 200).clip(max=1)[:, None]
_STAND_INS = 256
_SHORTFALL = 0.03  # of the Pearson correlation of fresh chains


class FamilyFit(NamedTuple):
    outcome: Outcome
    plan: Plan
    curves: Curves
    n_iter: int
    pearson: float  # of fresh chains


def with_subfamilies(
    model: PottsModel, rows: np.ndarray | None, rng: np.random.Generator
) -> PottsModel:
    """The model with the modes of one-hot sequences, or without data, of annealed chains."""
    if rows is None:
        chains = model.population(_STAND_INS, rng)
        chains.sweep(_COOLING, SERIAL)
        rows = chains.states().astype(np.float32)
    modes = find_modes(model.visible.kinds, rows, np.ones(len(rows)), rng)
    return replace(model, base=np.log(modes.shares @ modes.means), modes=modes)


def _lagging_chains(fresh: float, reached: float, plan: Plan) -> Trouble | None:
    """The trouble of fresh chains that match the data worse than the training chains did."""
    if fresh >= reached - _SHORTFALL:
        return None
    return Trouble(
        f"Fresh chains match the data's pair statistics with a Pearson correlation of "
        f"{fresh:.2f}, short of the training chains' {reached:.2f}, so samples may be less like "
        "the data than history_ suggests.",
        f"Raise n_sweeps (now {plan.n_sweeps}) or alpha (now {plan.alpha:.2g}).",
    )


def _attempt(
    trainer: FamilyTrainer, request: Request, plan: Plan, rng: np.random.Generator
) -> FamilyFit:
    learner = (FollowsChains if plan.by_chains else FollowsData)(trainer, plan, rng)
    loop = Loop(learner).run()
    n_units = len(trainer.base)
    typical = trainer.symbols[trainer.draw_rows(rows_to_cluster(n_units), rng)]
    rows = trainer.tiles.one_hot(typical, np.float32)
    model = with_subfamilies(trainer.model(), rows, rng)
    if not isinstance(learner, FollowsChains):
        return FamilyFit(Outcome.unaudited(model), plan, loop.curves, loop.n_iter, np.nan)

    assert model.modes is not None
    identity = sparse.eye_array(n_units, format="csr")
    ending = Ending(
        profile=Profile.of(rows, np.ones(len(rows)), np.exp(trainer.base), identity),
        calibrates=plan.end.calibrates,
        n_sweeps=plan.end.share * loop.n_iter * plan.n_chains * plan.n_sweeps,
        expected=expectations(request, plan, model.modes),
        seed=int(rng.integers(2**62)),
        stray_score=stray_threshold(model.modes, rows),
    )
    outcome = ending.run(model, trainer.workers)
    pearson = learner.fresh_pearson(outcome.model)
    if lagging := _lagging_chains(pearson, loop.curves["pearson"][-1], plan):
        outcome = outcome._replace(verdict=outcome.verdict._replace(trouble=lagging))
    return FamilyFit(outcome, plan, loop.curves, loop.n_iter, pearson)


def fit_family(
    make_trainer: Callable[[], FamilyTrainer],
    request: Request,
    n_listed: int | None,
    n_bytes: float,
    rng: np.random.Generator,
) -> FamilyFit:
    """If samples are skewed it trains on, with new chains to meet the modes that were missed.

    A false mode that outlasts that too is best left behind, by a new start.
    """
    trainer = make_trainer()
    tiles = trainer.tiles
    n_effective = max(trainer.n_effective, 1)
    plan = make_potts_plan(
        request, Family(tiles.n_sites, tiles.n_states, n_listed, n_effective, trainer.curvature)
    )
    announce(plan, count_cycles(plan, trainer), n_bytes)
    title = f"PottsMachine, {n_bytes / 2**20:,.0f} MiB"
    with trainer.workers.progress(title, plan.n_iter, "update"):
        fit = _attempt(trainer, request, plan, rng)
        if not (fit.outcome.verdict.fails and plan.end.may_train_again):
            return fit
        slower = plan._replace(learning_rate=plan.learning_rate / 2)
        fit = _attempt(trainer, request, slower, rng)
        if not fit.outcome.verdict.fails:
            return fit
        del fit, trainer  # the next trainer needs their memory
        return _attempt(make_trainer(), request, slower, rng)
