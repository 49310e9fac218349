"""Resolves every "auto". What the user gave comes first, then held-out rows, then a recipe."""

import math
from typing import NamedTuple

import numpy as np

from skbm._kernels.layout import round_up
from skbm._training.plan import EndPlan, FeaturePlan, Plan, StartPlan
from skbm._training.recipes import (
    DENSITY_OBJECTIVES,
    LABEL_OBJECTIVES,
    Task,
    choose_chains,
    choose_recipe,
    ramp,
    separateness,
)
from skbm._training.request import Request, first_given
from skbm._training.workload import Workload
from skbm._utils.checks import check_size

GRAPH_HIDDEN = 8  # units, unless a graph has more to do
_MOST_HIDDEN = 256
_MOST_FOR_EXACT = 14  # units; an exact fit then takes about as long as one with chains
_TEMPERING_LEVELS = 16
_FEW_ROWS = 1000
_EPOCHS_TO_OVERFIT = 50
_PRIOR_ROWS = 2  # that the generative term is worth; more would take hidden units from the labels
# Under these objectives a table's hidden units start as random directions, with inputs this spread.
_FIRST_SPREADS = {"features": 0.3, "hybrid": 2.0, "discriminative": 2.0}


class Chosen(NamedTuple):
    """What held-out rows chose before the final fit."""

    alpha: float | None = None
    n_iter: int | None = None
    regression_alpha: float | None = None  # of the regression that a classifier starts from
    curve: dict[int, float] | None = None  # their mean score, by the length of a fit


def fits_exactly(n_visible: int, n_hidden: int | None) -> bool:
    return n_visible + first_given(n_hidden, GRAPH_HIDDEN) <= _MOST_FOR_EXACT


def _count_hidden(family: str, objective: str, work: Workload) -> int:
    if family == "graph":  # where no column passes through, its units alone carry the features
        return 64 if work.reading in ("grey", "counts") else GRAPH_HIDDEN
    if objective == "features":
        return _MOST_HIDDEN
    # Direct edges cannot tell separate clusters apart, so each of those needs units of its own.
    wanted = max(work.n_rows / 100, 16 * work.n_strata)
    return round_up(int(np.clip(wanted, 32, _MOST_HIDDEN)))


def _solver(request: Request, objective: str, n_hidden: int, work: Workload) -> str:
    if request.family == "graph" and fits_exactly(work.n_visible, n_hidden):
        return request.solver_among("exact", "pcd", "anneal")
    # Chains that start from a document stay near its topic, and so tell which words go together.
    if objective == "features" and work.are_words:
        return request.solver_among("cd", "pcd")
    return request.solver_among("pcd", "anneal")


def _generative_weight(request: Request, objective: str, work: Workload) -> float:
    if objective != "hybrid":
        return 0.0 if objective == "discriminative" else 1.0
    n_labelled = work.n_effective * (work.labelled or 1)
    return first_given(request.generative_weight, min(_PRIOR_ROWS / n_labelled, 1.0))


def _task(request: Request, work: Workload) -> Task:
    usual_objective = "features" if work.reading in ("grey", "counts") else "likelihood"
    objective = request.objective or usual_objective
    n_hidden = first_given(request.n_hidden, _count_hidden(request.family, objective, work))
    # Adam magnifies the noise of pixels that are seldom on, which features do not need.
    plain_steps = objective == "features" and work.reading != "table" and not work.are_words
    task = Task(
        family=request.family,
        objective=objective,
        solver=_solver(request, objective, n_hidden, work),
        optimizer=request.optimizer or ("sgd" if plain_steps else "adam"),
        n_hidden=n_hidden,
        l1_ratio=request.l1_ratio,
        generative_weight=_generative_weight(request, objective, work),
    )
    if objective != "likelihood" or not task.by_chains:
        return task
    # Separate clusters tie columns too, but within each the columns may be mere noise.
    dependence = work.dependence()
    whole = 1 - separateness(work)
    coherent = whole * ramp(dependence.coherence, 1.5, 3)
    tied = max(whole * ramp(dependence.ties, 0.07, 0.13), coherent)
    return task._replace(coherent=coherent, tied=tied)


def _start(request: Request, task: Task, alpha: float, work: Workload) -> StartPlan:
    has_edges = task.family == "edges" or (task.family == "layers" and work.n_levels > 0)
    selects_edges = task.solver == "pseudolikelihood" and not work.streaming
    return StartPlan(
        # Where many columns move as one, units that start rarely on all wake up together, faster
        # than the means that centre their gradient can follow.
        activity=0.5 * task.coherent,
        spread=_FIRST_SPREADS.get(task.objective, 0) if work.reading == "table" else 0,
        pretrains=not work.streaming and first_given(request.pretrain, True),
        fits_couplings=task.by_chains and work.n_levels > 0,
        refines_couplings=task.objective != "features" and task.n_hidden > 0,
        chooses_edges=task.objective == "likelihood" and has_edges,
        edge_threshold=(alpha * task.l1_ratio) ** 2 * work.n_effective if selects_edges else 0,
        relaxes_threshold=request.alpha is None,
    )


def _features(request: Request, task: Task, work: Workload) -> FeaturePlan:
    is_table = work.reading == "table"
    for_features = task.objective == "features"
    activation = request.activation or ("rectified" if for_features or is_table else "logistic")
    passes = is_table or work.reading == "counts" or (for_features and not work.is_grey)
    usual = FeaturePlan(activation, passthrough=first_given(request.passthrough, passes))
    if is_table:
        return usual
    if work.are_words:  # whose topics are graded, so most of each unit's range is kept
        return usual._replace(threshold_mean=-0.5, threshold_spread=0, variance=usual.variance / 2)
    return usual._replace(threshold_spread=0)


def _end(request: Request, task: Task, chosen: Chosen, is_short: bool, work: Workload) -> EndPlan:
    # Calibration follows a rate that has fallen to zero. Plain SGD for the likelihood skips it.
    cools = request.learning_rate_schedule == "linear" and not work.streaming
    is_stirred = task.objective == "features" or (task.optimizer == "adam" and task.by_chains)
    calibrates = cools and is_stirred
    for_density = task.objective in DENSITY_OBJECTIVES
    has_gaussian_layer = work.n_gaussian > 0 and task.family in ("layers", "edges")
    is_free = request.n_iter is None and request.learning_rate is None and chosen.n_iter is None
    return EndPlan(
        calibrates=calibrates,
        share=0.5 if for_density else 3.0,  # any other fit is short
        is_deferred=not for_density,
        finds_false_modes=calibrates and task.generative_weight > 0 and has_gaussian_layer,
        may_train_again=calibrates and is_free and task.weighs_strata,
        is_short=is_short,
        keeps_memory=work.streaming or request.warm_start,
    )


def make_plan(request: Request, work: Workload, chosen: Chosen) -> Plan:
    task = _task(request, work)
    recipe = choose_recipe(task, work)
    usual_alpha = first_given(chosen.alpha, recipe.alpha)
    alpha = float(first_given(request.alpha, usual_alpha))
    chains = choose_chains(task, work, alpha)

    batch_size = first_given(request.batch_size, math.ceil(recipe.batch_size))
    n_batches = math.ceil(work.n_rows / batch_size)
    usual_n_iter = math.ceil(recipe.n_updates / n_batches) if work.varies else 1
    n_iter = 1 if work.streaming else first_given(chosen.n_iter, request.n_iter, usual_n_iter)
    is_short = n_iter < usual_n_iter and chosen.n_iter is None

    n_chains = chains.per_row / recipe.batch_growth * batch_size
    n_chains = first_given(request.n_chains, math.ceil(np.clip(n_chains, min(batch_size, 16), 256)))
    if task.solver == "cd":
        n_chains = min(batch_size, work.n_rows)
    n_temperatures = _TEMPERING_LEVELS if task.solver == "tempering" else 1
    n_states = n_chains * n_temperatures + min(batch_size, work.n_rows)
    check_size(
        16 * n_states * (work.n_visible + task.n_hidden),
        f"Batches of {batch_size:,} rows and {n_chains:,} chains",
        request.advice("Lower", "batch_size", "n_chains", "n_components") + ".",
    )

    # Held-out rows say what the hidden units may add, and leave the direct edges as they are. Those
    # of a table start from a fitted pairwise model, which has a penalty of its own.
    usual_edge_alpha = recipe.alpha / 10 if work.n_levels else recipe.alpha
    may_overfit = task.weighs_strata and work.n_rows < _FEW_ROWS and n_iter >= _EPOCHS_TO_OVERFIT
    holds_rows_out = bool(request.early_stopping or work.n_classes)

    with_labels = task.objective in LABEL_OBJECTIVES
    is_sparse = task.objective == "features" and task.optimizer == "sgd"
    decays = request.learning_rate_schedule == "linear"
    return Plan(
        objective=task.objective,
        solver=task.solver,
        optimizer=task.optimizer,
        learning_rate=float(first_given(request.learning_rate, recipe.learning_rate)),
        batch_size=batch_size,
        n_iter=n_iter,
        n_sweeps=first_given(request.n_sweeps, math.ceil(chains.n_sweeps)),
        n_chains=n_chains,
        alpha=alpha,
        family=task.family,
        n_hidden=task.n_hidden,
        n_classes=work.n_classes,
        parameters=request.names,
        generative_weight=task.generative_weight,
        # log p(y | x) is a mean over the labelled rows alone.
        discriminative_weight=1 / (work.labelled or 1) if with_labels else 0.0,
        l1_ratio=request.l1_ratio,
        usual_alpha=usual_alpha,
        edge_alpha=first_given(request.alpha, usual_edge_alpha) if task.n_hidden else alpha,
        validates_alpha=request.alpha is None and may_overfit and not holds_rows_out,
        # Sparse units learn the strokes of images, which suit a linear model.
        sparsity=first_given(request.sparsity, 0.12 if is_sparse else 0.0),
        sparsity_cost=0.1 if with_labels else 1.0,
        dropout=request.dropout,
        learns_label_edges=work.streaming or not with_labels,
        straight_levels=task.objective == "features",
        cooling=1.0 if decays and not work.streaming else 0.0,
        # A pairwise machine must match the covariances, so its last steps must be very small.
        cooling_power=3 if task.by_chains and not task.n_hidden else 1,
        streaming=work.streaming,
        slows_with_age=decays and work.streaming,
        announces_length=request.n_iter is None and chosen.n_iter is None and not work.streaming,
        n_temperatures=n_temperatures,
        schedule=request.schedule,
        weighs_strata=task.weighs_strata,
        start=_start(request, task, alpha, work),
        features=_features(request, task, work),
        end=_end(request, task, chosen, is_short, work),
    )
