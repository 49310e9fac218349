"""Notices training that went wrong without overflowing, and words what the user can do.

Advice names the user's own parameters, so it alone looks at the request once there is a plan.
"""

from typing import NamedTuple

import numpy as np

from skbm._algorithms import missing_values
from skbm._algorithms.partition import count_annealed
from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._models.units.units import Units
from skbm._modes.audit import Expectations, Trouble, Verdict
from skbm._modes.fidelity import anneal_from_everywhere
from skbm._training.plan import Plan
from skbm._training.request import Request
from skbm._utils.threads import Workers

_HIDDEN_PER_CLUSTER = 4
_FEWEST_PROBED = 16  # rows
_AMPLE_SWEEPS = 1e4


class Probe(NamedTuple):
    """Some of the training rows."""

    values: np.ndarray
    weights: np.ndarray
    n_rows: int  # of all the training rows


def _has_room(n_hidden: int, modes: Modes) -> bool:
    return n_hidden >= _HIDDEN_PER_CLUSTER * len(modes)


def expectations(request: Request, plan: Plan, modes: Modes) -> Expectations:
    changes = {
        "objective='likelihood'": plan.objective == "features",
        "objective='generative'": plan.discriminative_weight > 0,
        "optimizer='adam'": request.optimizer == "sgd",
        "solver='pcd'": request.solver not in (None, "pcd", "exact"),
        "learning_rate_schedule='linear'": request.learning_rate_schedule == "constant",
    }
    needed = " and ".join(change for change, is_needed in changes.items() if is_needed)
    has_room = _has_room(plan.n_hidden, modes)
    sizes = () if has_room else ("n_components", "hidden_layer_sizes")
    raisable = [name for name in (*sizes, "n_iter", "n_sweeps") if request.reads(name, plan.solver)]
    is_overpenalised = plan.alpha > plan.usual_alpha and not (needed or plan.end.is_short)
    return Expectations(
        is_short=plan.end.is_short,
        has_room=has_room,
        if_skewed=f"Set {needed}." if needed else f"{request.advice('Raise', *raisable)}.",
        if_faint=f"Lower alpha (now {plan.alpha:g})." if is_overpenalised else None,
    )


def _rough_score(
    model: Model, probe: Probe, n_sweeps: float, rng: np.random.Generator, workers: Workers
) -> float:
    """So short a run of AIS underestimates Z, which gives the model the benefit of the doubt."""
    n_chains = count_annealed(model) // (1 if n_sweeps > _AMPLE_SWEEPS else 4)
    (log_z,), _ = anneal_from_everywhere(model, n_chains, n_sweeps, rng, workers).log_totals()
    log_weights = missing_values.rough_log_weights(model, probe.values, rng)
    return np.average(log_weights, weights=probe.weights) - log_z


def _judge_likelihood(
    model: Model,
    probe: Probe,
    request: Request,
    plan: Plan,
    n_sweeps: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Verdict:
    """A machine should beat independent columns, and given room, the mixture of its clusters."""
    has_missing = np.isnan(probe.values).any()
    if has_missing:
        affordable = int(n_sweeps / missing_values.ROUGH_ROW_SWEEPS)
        some = rng.permutation(len(probe.values))[: max(_FEWEST_PROBED, affordable)]
        probe = probe._replace(values=probe.values[some], weights=probe.weights[some])
    score = _rough_score(model, probe, n_sweeps, rng, workers)

    visible = Units(model.visible.kinds)
    of_rows = visible.log_densities(probe.values, model.base[: visible.n_units])
    independent = np.average(of_rows, weights=probe.weights)
    if not score >= 1.1 * independent - 1:
        problem = (
            f"Training diverged: the model gives its training rows a log-likelihood of about "
            f"{score:.1f}, below the {independent:.1f} of independent columns."
        )
        more_sweeps = ", or raise n_sweeps" if request.reads("n_sweeps", plan.solver) else ""
        remedy = f"Lower learning_rate (now {plan.learning_rate:g}){more_sweeps}."
        return Verdict(np.inf, Trouble(problem, remedy))

    modes = model.modes
    assert modes is not None
    is_thorough = plan.weighs_strata and not plan.end.is_short
    if has_missing or len(modes) == 1 or not (is_thorough and _has_room(model.n_hidden, modes)):
        return Verdict()
    mixture = np.average(modes.scores(probe.values), weights=probe.weights)
    mixture -= modes.optimism(probe.n_rows) / 2
    severity = (mixture - score) / max(1, 0.03 * abs(mixture))
    if not Verdict(severity).fails:
        return Verdict()
    problem = (
        f"The model gives its training rows a log-likelihood of about {score:.1f}, below the "
        f"{mixture:.1f} of a plain mixture of their clusters."
    )
    remedy = f"Raise n_iter, or lower alpha (now {plan.alpha:g})."
    return Verdict(severity, Trouble(problem, remedy))


def _has_collapsed(model: Model, values: np.ndarray) -> bool:
    """Whether rows that differ get the same features, and no direct edge makes up for it."""
    lateral = getattr(model, "lateral", None)
    if not model.n_hidden or (lateral and lateral.between.count_nonzero()):
        return False
    visible = Units(model.visible.kinds)
    if len(visible.kinds) < 2 or not (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
        return False
    means = visible.mean(model.base[: visible.n_units])
    features = model.hidden_means(np.where(np.isnan(values), means, values))
    return bool(np.ptp(features, axis=0).max() <= 1e-3)


def judge_weights(
    model: Model,
    probe: Probe,
    request: Request,
    plan: Plan,
    n_sweeps: float,
    rng: np.random.Generator,
    workers: Workers,
) -> Verdict:
    """AIS takes ``n_sweeps``, and so do any rows with missing values."""
    # A classifier, or a start from random directions, is no model of X to begin with.
    if not plan.discriminative_weight and not plan.start.spread:
        verdict = _judge_likelihood(model, probe, request, plan, n_sweeps, rng, workers)
        if verdict.trouble:
            return verdict
    if not _has_collapsed(model, probe.values):
        return Verdict()
    remedy = (
        f"Lower alpha (now {plan.alpha:g}) or learning_rate (now {plan.learning_rate:g}), and "
        "check that the columns of X depend on each other."
    )
    return Verdict(0.0, Trouble("Training collapsed: every row gets the same features.", remedy))
