"""Notices training that went wrong without overflowing, and words what the user can do."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from skbm._algorithms import gaps
from skbm._algorithms.ais import Walks, blank_row, walk
from skbm._algorithms.partition import count_walks
from skbm._models.interface import Model
from skbm._models.units.units import Units
from skbm._training.plan import Plan
from skbm._utils.advice import warn_unsure
from skbm._utils.threads import SERIAL, Workers

_SHARES_APART = 0.05
_ROW_SWEEPS = 150  # about what the two checks of a row with gaps cost
_LEAST_ROWS = 16
_SHORTFALL = 0.03  # of a Pearson correlation


class Trouble(NamedTuple):
    problem: str
    remedy: str
    spoils_features: bool = True

    def warn(self) -> None:
        warn_unsure(self.problem, self.remedy)


def _fills_badly(model: Model, values: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether the columns' means guess some known cells better than the model does."""
    visible = Units(model.visible.kinds)
    asked = (rng.random((len(values), len(visible.kinds))) < 0.2).repeat(visible.sizes, axis=1)
    walks = walk(model, np.where(asked, np.nan, values), 4, 8, rng, SERIAL)
    found = walks.means(walks.chains.average(8, SERIAL))[0][:, : visible.n_units]
    usual = visible.mean(model.base[: visible.n_units])
    ours, plain = (np.nansum(asked * (values - means) ** 2) for means in (found, usual))
    return not ours <= 1.25 * plain + 5


def _wrong_share(model: Model, walks: Walks) -> str | None:
    """A cluster's share may be off by a fixed amount, or tenfold, besides the estimate's error."""
    if model.modes is None or len(model.modes) == 1:
        return None
    wanted, (found, errors) = model.modes.shares, (each[0] for each in walks.mode_shares(model))
    if walks.log_totals()[1][0] > 0.5:  # too few walks hold the weight for their errors to be known
        return None
    excess = abs(found - wanted) - 3 * errors - _SHARES_APART
    if excess.max() <= 0:
        return None
    worst = excess.argmax()
    return (
        f"A cluster that holds {wanted[worst]:.0%} of the training rows gets about "
        f"{found[worst]:.0%} of the model, so samples, scores and fills will be skewed."
    )


def _to_mend_shares(plan: Plan) -> str:
    if plan.weighs_modes:
        return (
            plan.request.advice("Raise", "n_iter", "n_components", "hidden_layer_sizes", "alpha")
            + "."
        )
    changes = {
        "objective='likelihood'": plan.objective == "features",
        "optimizer='adam'": plan.request.optimizer == "sgd",
        "solver='pcd'": plan.solver != "pcd",
    }
    needed = " and ".join(change for change, needs in changes.items() if needs)
    return f"Set {needed}, so that training weighs the clusters."


def _mixture_score(model: Model, values: np.ndarray, weights: np.ndarray, n_rows: int) -> float:
    """What a machine with room for every cluster should reach, less the mixture's overfit."""
    modes = model.modes
    if modes is None or not modes.strata.any() or model.n_hidden < 4 * len(modes):
        return -np.inf
    scores = logsumexp(modes.log_odds(values), axis=1) - modes.units.energy(values)
    return np.average(scores, weights=weights) - len(modes) * len(modes.units.kinds) / n_rows / 2


def find_trouble(
    model: Model,
    values: np.ndarray,
    weights: np.ndarray,
    n_rows: int,
    plan: Plan,
    budget: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Trouble | None:
    """What is wrong and its remedy, if some training rows or the modes' shares show it.

    The walks take ``budget`` sweeps, and so do any rows with gaps.
    """
    visible, rate = Units(model.visible.kinds), f"learning_rate (now {plan.learning_rate:g})"
    visible_base, gapped = model.base[: visible.n_units], np.isnan(values).any()
    features = model.hidden_means(np.where(np.isnan(values), visible.mean(visible_base), values))
    varied = (np.fmax.reduce(values) > np.fmin.reduce(values)).any()
    if not plan.discriminative:
        if gapped:
            some = rng.permutation(len(values))[: max(_LEAST_ROWS, int(budget / _ROW_SWEEPS))]
            values, weights = values[some], weights[some]
        # So short a walk underestimates Z, which gives the model the benefit of the doubt.
        n_walks = count_walks(model) // (1 if budget > 1e4 else 4)
        walks = walk(model, blank_row(model), n_walks, max(20, int(budget / n_walks)), rng, workers)
        log_weights = gaps.rough_log_weights(model, values, rng)
        score = np.average(log_weights, weights=weights) - walks.log_totals()[0][0]
        independent = np.average(visible.log_densities(values, visible_base), weights=weights)
        remedy = f"Lower {rate}, or raise n_sweeps or alpha."
        if not score >= 1.1 * independent - 1:
            return Trouble(
                f"Training diverged: the model gives its training rows a log-likelihood of about "
                f"{score:.1f}, below the {independent:.1f} of independent columns.",
                remedy,
            )
        if gapped and _fills_badly(model, values, rng):
            return Trouble(
                "Training diverged: the model fills gaps worse than the columns' means do.",
                remedy,
            )
        # A fit that has hardly begun has no modes yet, and says so by its score.
        if score > independent + 1 and (problem := _wrong_share(model, walks)):
            return Trouble(problem, _to_mend_shares(plan), False)
        if plan.weighs_modes and plan.n_iter >= plan.usual_n_iter and not gapped:
            simple = _mixture_score(model, values, weights, n_rows)
            if score < simple - max(1, 0.03 * abs(simple)):
                return Trouble(
                    f"The model gives its training rows a log-likelihood of about {score:.1f}, "
                    f"below the {simple:.1f} of a plain mixture of their clusters.",
                    f"Raise n_iter, or lower alpha (now {plan.alpha:g}).",
                )
    needs_hidden = model.n_hidden and not getattr(model, "lateral", None)
    if needs_hidden and varied and np.ptp(features, axis=0).max() <= 1e-3:
        return Trouble(
            "Training collapsed: every row gets the same features.",
            f"Lower alpha (now {plan.alpha:g}) or {rate}, and check that the columns of X "
            "depend on each other.",
        )
    return None


def find_family_trouble(
    model: Model,
    fresh: float,
    reached: float,
    plan: Plan,
    budget: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Trouble | None:
    """From the Pearson correlations of fresh chains and of training's, and the modes' shares."""
    remedy = f"Raise n_sweeps (now {plan.n_sweeps}) or alpha (now {plan.alpha:.2g})."
    if fresh < reached - _SHORTFALL:
        return Trouble(
            f"Fresh chains match the data's pair statistics with a Pearson correlation of "
            f"{fresh:.2f}, short of the training chains' {reached:.2f}, so samples may be less "
            "like the data than history_ suggests.",
            remedy,
        )
    n_walks = 4 * count_walks(model)  # a subfamily's share is a harder question than log Z
    walks = walk(model, blank_row(model), n_walks, max(20, int(budget / n_walks)), rng, workers)
    return Trouble(problem, remedy) if (problem := _wrong_share(model, walks)) else None
