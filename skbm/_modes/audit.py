"""Notices training that went wrong without overflowing, and words what the user can do."""

from typing import Any, NamedTuple

import numpy as np

from skbm._algorithms import missing_values
from skbm._algorithms.partition import count_annealed
from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._models.units.units import Units
from skbm._modes.fidelity import Fidelity, walks_from_everywhere
from skbm._training.plan import Plan
from skbm._utils.advice import warn_unsure
from skbm._utils.threads import Workers

_DOUBTFUL = 1 / 3  # of a limit: enough to train again for, and too little to warn of
_SHARES_APART, _SHARES_LEFT = 0.05, 0.02  # the limit, and the error at which calibration stops
_CLUSTERS_APART = 0.15  # their borders are vaguer than those of the strata
_MEANS_APART = 0.25  # standard deviations, as a root mean square over the units
_STRAYS = 0.25  # of the samples
_SHIFTED = 0.75  # standard deviations; the error of the measure is up to a fifth of that
_FAINT = 0.7
_ROW_SWEEPS = 150  # about what the score of a row with gaps costs
_LEAST_ROWS = 16
_SHORTFALL = 0.03  # of a Pearson correlation


class Trouble(NamedTuple):
    problem: str
    remedy: str

    def warn(self) -> None:
        warn_unsure(self.problem, self.remedy)


class Verdict(NamedTuple):
    severity: float = 0.0  # the worst measure, as a multiple of its limit
    trouble: Trouble | None = None  # if it passes that limit

    @property
    def is_doubtful(self) -> bool:
        return self.severity > _DOUBTFUL


def _has_room(n_hidden: int, modes: Modes) -> bool:
    """Whether there are the hidden units to tell all the clusters apart."""
    return n_hidden >= 4 * len(modes)


def _mixture_score(model: Model, values: np.ndarray, weights: np.ndarray, n_rows: int) -> float:
    """What a machine with room for every cluster should reach, less the mixture's overfit."""
    modes = model.modes
    if modes is None or len(modes) == 1 or not _has_room(model.n_hidden, modes):
        return -np.inf
    return np.average(modes.scores(values), weights=weights) - modes.optimism(n_rows) / 2


def judge_weights(
    model: Model,
    values: np.ndarray,
    weights: np.ndarray,
    n_rows: int,
    plan: Plan,
    budget: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Verdict:
    """What is wrong with the weights and its remedy, if some training rows show it.

    The walks take ``budget`` sweeps, and so do any rows with gaps.
    """
    visible = Units(model.visible.kinds)
    rate = f"learning_rate (now {plan.learning_rate:g})"
    visible_base = model.base[: visible.n_units]
    incomplete = np.isnan(values).any()
    features = model.hidden_means(np.where(np.isnan(values), visible.mean(visible_base), values))
    varied = len(visible.kinds) > 1 and (np.fmax.reduce(values) > np.fmin.reduce(values)).any()
    if not plan.discriminative and not plan.first_spread:  # which is no model of X to begin with
        if incomplete:
            some = rng.permutation(len(values))[: max(_LEAST_ROWS, int(budget / _ROW_SWEEPS))]
            values = values[some]
            weights = weights[some]
        # So short a walk underestimates Z, which gives the model the benefit of the doubt.
        n_annealed = count_annealed(model) // (1 if budget > 1e4 else 4)
        annealed = walks_from_everywhere(model, n_annealed, budget, rng, workers)
        log_weights = missing_values.rough_log_weights(model, values, rng)
        score = np.average(log_weights, weights=weights) - annealed.log_totals()[0][0]
        independent = np.average(visible.log_densities(values, visible_base), weights=weights)
        more_sweeps = ", or raise n_sweeps" * plan.request.reads("n_sweeps", plan.solver)
        remedy = f"Lower {rate}{more_sweeps}."
        if not score >= 1.1 * independent - 1:
            problem = (
                f"Training diverged: the model gives its training rows a log-likelihood of about "
                f"{score:.1f}, below the {independent:.1f} of independent columns."
            )
            return Verdict(np.inf, Trouble(problem, remedy))
        if plan.weighs_modes and plan.n_iter >= plan.usual_n_iter and not incomplete:
            simple = _mixture_score(model, values, weights, n_rows)
            allowed = max(1, 0.03 * abs(simple))
            if score < simple - allowed:
                problem = (
                    f"The model gives its training rows a log-likelihood of about {score:.1f}, "
                    f"below the {simple:.1f} of a plain mixture of their clusters."
                )
                remedy = f"Raise n_iter, or lower alpha (now {plan.alpha:g})."
                return Verdict((simple - score) / allowed, Trouble(problem, remedy))
    lateral = getattr(model, "lateral", None)
    needs_hidden = model.n_hidden and not (lateral and lateral.between.count_nonzero())
    if needs_hidden and varied and np.ptp(features, axis=0).max() <= 1e-3:
        remedy = (
            f"Lower alpha (now {plan.alpha:g}) or {rate}, and check that the columns of X "
            "depend on each other."
        )
        return Verdict(
            0.0, Trouble("Training collapsed: every row gets the same features.", remedy)
        )
    return Verdict()


def needs_a_closer_look(fidelity: Fidelity, advice: dict[str, Any]) -> bool:
    """Whether the means seem doubtful, and noise leaves that open."""
    sure = fidelity.sure_mean_error
    seen = fidelity.figures["mean_error"]
    is_open = sure <= _DOUBTFUL * _MEANS_APART < seen
    return is_open and fidelity.is_noisy and not advice["is_short"]


def judge_samples(fidelity: Fidelity, advice: dict[str, Any]) -> Verdict:
    """``advice`` is from ``advise``."""
    figures = fidelity.figures
    shares, strays, slope = (figures[name] for name in ("share_error", "stray_share", "pair_slope"))
    full_length = not advice["is_short"]
    findings = [
        (
            1 + (np.nan_to_num(shares) - _SHARES_APART) / (_SHARES_APART - _SHARES_LEFT),
            f"A cluster's share of the samples is off by {shares:.0%} of the training rows.",
        ),
        (
            fidelity.sure_cluster_error / _CLUSTERS_APART * (full_length and advice["has_room"]),
            f"A cluster's share of the samples is off by {fidelity.sure_cluster_error:.0%} of the "
            "training rows.",
        ),
        (
            fidelity.sure_direction_error / _SHIFTED,
            f"Samples lie {figures['direction_error']:.1f} standard deviations from the training "
            "rows, along one of their leading directions.",
        ),
        (
            fidelity.sure_mean_error / _MEANS_APART * full_length,
            f"Samples lie {figures['mean_error']:.2f} standard deviations from the training rows, "
            "in the mean of a typical column.",
        ),
        (
            strays / _STRAYS * (full_length and advice["has_room"]),
            f"Some {strays:.0%} of the samples lie in the empty space between the rows' clusters.",
        ),
    ]
    severity, problem = max(findings)
    if severity > 1:
        problem += " Samples, scores and imputations will be skewed."
        return Verdict(severity, Trouble(problem, advice["skewed"]))
    if slope < _FAINT and advice["faint"]:
        problem = f"Columns are only {max(slope, 0):.0%} as strongly related in samples as in X."
        return Verdict(severity, Trouble(problem, advice["faint"]))
    return Verdict(severity)


def advise(plan: Plan, modes: Modes) -> dict[str, Any]:
    """What would mend skewed samples, and faint ones. A short or small fit is blunt by choice."""
    changes = {
        "objective='likelihood'": plan.objective == "features",
        "objective='generative'": bool(plan.discriminative),
        "optimizer='adam'": plan.request.optimizer == "sgd",
        "solver='pcd'": plan.solver not in ("pcd", "exact") and plan.request.solver is not None,
        "learning_rate_schedule='linear'": plan.request.learning_rate_schedule == "constant",
    }
    needed = " and ".join(change for change, needs in changes.items() if needs)
    has_room = _has_room(plan.n_hidden, modes)
    sizes = () if has_room else ("n_components", "hidden_layer_sizes")
    read = (
        name for name in (*sizes, "n_iter", "n_sweeps") if plan.request.reads(name, plan.solver)
    )
    longer = plan.request.advice("Raise", *read)
    is_short = plan.n_iter < plan.usual_n_iter and not plan.request.length_was_validated
    thorough = not needed and not is_short
    faint = (
        f"Lower alpha (now {plan.alpha:g})." if thorough and plan.alpha > plan.usual_alpha else None
    )
    return {
        "skewed": f"Set {needed}." if needed else f"{longer}.",
        "faint": faint,
        "is_short": is_short,
        "has_room": has_room,
    }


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
