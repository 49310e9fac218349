"""Notices training that went wrong without overflowing, and words what the user can do."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from skbm._algorithms import gaps
from skbm._algorithms.ais import blank_row, walk
from skbm._algorithms.partition import count_walks
from skbm._models.interface import Model
from skbm._models.units.units import Units
from skbm._training.finish import ROUND, Crowd, unit_variances
from skbm._training.plan import Plan
from skbm._training.profile import Profile
from skbm._utils.advice import warn_unsure
from skbm._utils.threads import SERIAL, Workers, one_blas_thread

_SHARES_APART = 0.05
_SHIFTED = 0.75  # standard deviations; the error of the measure is up to a fifth of that
_FAINT = 0.7
_ROW_SWEEPS = 150  # about what the two checks of a row with gaps cost
_LEAST_ROWS = 16
_SHORTFALL = 0.03  # of a Pearson correlation


class Trouble(NamedTuple):
    problem: str
    remedy: str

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
    """What is wrong with the weights and its remedy, if some training rows show it.

    The walks take ``budget`` sweeps, and so do any rows with gaps.
    """
    visible, rate = Units(model.visible.kinds), f"learning_rate (now {plan.learning_rate:g})"
    visible_base, gapped = model.base[: visible.n_units], np.isnan(values).any()
    features = model.hidden_means(np.where(np.isnan(values), visible.mean(visible_base), values))
    varied = len(visible.kinds) > 1 and (np.fmax.reduce(values) > np.fmin.reduce(values)).any()
    if not plan.discriminative and not plan.first_spread:  # which is no model of X to begin with
        if gapped:
            some = rng.permutation(len(values))[: max(_LEAST_ROWS, int(budget / _ROW_SWEEPS))]
            values, weights = values[some], weights[some]
        # So short a walk underestimates Z, which gives the model the benefit of the doubt.
        n_walks = count_walks(model) // (1 if budget > 1e4 else 4)
        walks = walk(model, blank_row(model), n_walks, max(20, int(budget / n_walks)), rng, workers)
        log_weights = gaps.rough_log_weights(model, values, rng)
        score = np.average(log_weights, weights=weights) - walks.log_totals()[0][0]
        independent = np.average(visible.log_densities(values, visible_base), weights=weights)
        remedy = f"Lower {rate}, or raise n_sweeps."
        if not score >= 1.1 * independent - 1:
            return Trouble(
                f"Training diverged: the model gives its training rows a log-likelihood of about "
                f"{score:.1f}, below the {independent:.1f} of independent columns.",
                remedy,
            )
        if gapped and _fills_badly(model, values, rng):
            return Trouble(
                "Training diverged: the model imputes worse than the columns' means do.", remedy
            )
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


def measure_fidelity(
    model: Model,
    crowd: Crowd,
    profile: Profile,
    budget: float,
    rng: np.random.Generator,
    workers: Workers,
) -> dict[str, float]:
    """How fresh samples compare with the rows. The chains run on with no force upon them."""
    n_rounds = int(np.clip(budget / len(ROUND) / len(crowd.states), 2, 100))
    n_looks, n_inputs, looks = min(n_rounds // 2, 8), len(profile.means), []
    crowd = crowd.swept(model, n_rounds - n_looks * (n_rounds // 2 // n_looks), rng, workers)
    for _ in range(n_looks):
        crowd = crowd.swept(model, n_rounds // 2 // n_looks, rng, workers)
        rows, shares = crowd.rows(model, n_inputs)
        with one_blas_thread():
            looks.append((shares @ rows, rows @ profile.columns, shares / n_looks))
    lacks = profile.means - np.mean([look[0] for look in looks], axis=0)
    columns, shares = (np.concatenate([look[k] for look in looks]) for k in (1, 2))
    columns -= np.einsum("r,rc->c", shares, columns)
    pairs = np.triu_indices(len(profile.correlations), 1)
    wanted, found = (
        profile.correlations[pairs],
        np.einsum("r,ri,rj->ij", shares, columns, columns)[pairs],
    )
    signal = float(
        wanted @ wanted - len(wanted) / profile.n_rows
    )  # less what chance gives the rows
    return {
        "mean_error": float(np.sqrt(np.mean(lacks**2 / unit_variances(model, profile)))),
        "direction_error": float(
            abs(np.einsum("ud,u->d", profile.directions, lacks)).max(initial=0)
        ),
        "pair_slope": float(wanted @ found / signal)
        if signal > 0.02 * max(len(wanted), 25)
        else np.nan,
        "share_error": _share_error(model, crowd.strata, budget, rng, workers),
    }


def _share_error(
    model: Model, strata: np.ndarray, budget: float, rng: np.random.Generator, workers: Workers
) -> float:
    """Of the worst stratum, beyond three standard errors of the estimate."""
    if model.modes is None or not strata.any():
        return 0.0
    n_walks = count_walks(model)
    walks = walk(model, blank_row(model), n_walks, max(20, int(budget / n_walks)), rng, workers)
    if walks.log_totals()[1][0] > 0.5:  # too few walks hold the weight for their errors to be known
        return np.nan
    found, errors = walks.means(
        np.eye(strata.max() + 1)[strata[model.modes.nearest(walks.chains.states())]]
    )
    return float(
        (abs(found[0] - np.bincount(strata, model.modes.shares)) - 3 * errors[0]).max().clip(0)
    )


def unfaithful(fidelity: dict[str, float], advice: dict[str, Any]) -> Trouble | None:
    """``advice`` is from ``advise``."""
    shift, slope, shares = (
        fidelity[name] for name in ("direction_error", "pair_slope", "share_error")
    )
    if shares > _SHARES_APART:
        problem = f"A cluster's share of the samples is off by {shares:.0%} of the training rows."
    elif shift > _SHIFTED:
        problem = (
            f"Samples lie {shift:.1f} standard deviations from the training rows, along one of "
            "their leading directions."
        )
    elif slope < _FAINT and advice["faint"]:
        problem = f"Columns are only {max(slope, 0):.0%} as strongly related in samples as in X."
        return Trouble(problem, advice["faint"])
    else:
        return None
    return Trouble(f"{problem} Samples, scores and imputations will be skewed.", advice["skewed"])


def advise(plan: Plan) -> dict[str, Any]:
    """What would mend skewed samples, and faint ones. A short fit is faint by choice."""
    changes = {
        "objective='likelihood'": plan.objective == "features",
        "objective='generative'": bool(plan.discriminative),
        "optimizer='adam'": plan.request.optimizer == "sgd",
        "solver='pcd'": plan.solver != "pcd" and plan.request.solver is not None,
        "learning_rate_schedule='linear'": plan.request.learning_rate_schedule == "constant",
    }
    needed = " and ".join(change for change, needs in changes.items() if needs)
    longer = plan.request.advice("Raise", "n_iter", "n_sweeps")
    thorough = not needed and plan.n_iter >= plan.usual_n_iter
    faint = (
        f"Lower alpha (now {plan.alpha:g})." if thorough and plan.alpha > plan.usual_alpha else None
    )
    return {"skewed": f"Set {needed}." if needed else f"{longer}.", "faint": faint}


def lagging_chains(fresh: float, reached: float, plan: Plan) -> Trouble | None:
    """From a Potts model's Pearson correlations: of fresh chains, and of training's."""
    if fresh >= reached - _SHORTFALL:
        return None
    return Trouble(
        f"Fresh chains match the data's pair statistics with a Pearson correlation of "
        f"{fresh:.2f}, short of the training chains' {reached:.2f}, so samples may be less like "
        "the data than history_ suggests.",
        f"Raise n_sweeps (now {plan.n_sweeps}) or alpha (now {plan.alpha:.2g}).",
    )
