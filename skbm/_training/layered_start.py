"""Where a layered machine starts: its plain model, and hidden units that hardly change it yet.

Weights W join in centred form (Melchior, Fischer and Wiskott 2016). With the visible means m and
the hidden rates r, the biases lose W r and m W, so that each unit's mean field stays as it was.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit
from sklearn.utils.extmath import randomized_svd

from skbm._models.layered.model import LayeredModel
from skbm._models.units.lateral import NO_EDGES, Lateral
from skbm._models.units.units import Units
from skbm._training.dataset import Dataset
from skbm._training.direct_edges import edge_slacks, with_direct_edges
from skbm._training.layered import LayeredTrainer
from skbm._training.logistic import Coefficients
from skbm._training.memory import State
from skbm._training.pairwise import fit_couplings
from skbm._training.plan import StartPlan
from skbm._training.pseudolikelihood import PseudolikelihoodTrainer
from skbm._training.trainer import Start, Trainer
from skbm._utils.checks import check_size
from skbm._utils.matrices import as_dense
from skbm._utils.threads import one_blas_thread

_ACTIVE_AT_START = 14  # a sparse start gives better likelihoods and features, and faster sweeps
_ROWS_FOR_DIRECTIONS = 1000
_WHITENED_COMPONENTS = 64


def independent_model(
    visible: Units,
    visible_base: np.ndarray,
    n_hidden: int,
    sparsity: float,
    least_activity: float,
    rng: np.random.Generator,
) -> LayeredModel:
    """Nearly independent units, each visible one distributed as in the rows."""
    weights = 0.01 * rng.standard_normal((len(visible_base), n_hidden), np.float32)
    # Rare units all turn on together far out along a Gaussian column, in a mode no chain visits.
    sparsest = max(0.5 if len(visible.gaussian.units) else 0.05, least_activity)
    activity = sparsity or np.clip(_ACTIVE_AT_START / max(n_hidden, 1), sparsest, 0.5)
    hidden_base = np.full(n_hidden, logit(activity))
    visible_bias = visible_base - activity * weights.sum(axis=1)
    hidden_bias = hidden_base - np.einsum("v,vh->h", visible.mean(visible_base), weights)
    base = np.concatenate([visible_base, hidden_base])
    return LayeredModel(weights, visible_bias, hidden_bias, base, visible)


def _flattening(spread: float) -> float:
    """The mean of sigmoid(f + normal noise) is about sigmoid(f / this) (MacKay 1992)."""
    return np.sqrt(1 + np.pi * spread**2 / 8)


def _random_directions(
    rows: np.ndarray, count: int, spread: float, rng: np.random.Generator
) -> np.ndarray:
    """The centred rows are half whitened, so that a few strong components do not take them all."""
    scales = 1 / np.sqrt(rows.std(axis=0) + 0.1)  # a rare flag is only partly scaled up
    directions = rng.standard_normal((rows.shape[1], count))
    n_components = min(*rows.shape, _WHITENED_COMPONENTS)
    with one_blas_thread():
        _, sizes, axes = randomized_svd(rows * scales, n_components, n_iter=1, random_state=0)
        floor = 0.05 * (sizes**2).mean() + 1e-9
        damping = ((sizes[-1] ** 2 + floor) / (sizes**2 + floor)) ** 0.25
        directions = scales[:, None] * (directions + axes.T * (damping - 1) @ (axes @ directions))
        return directions * (spread / (rows @ directions).std(axis=0).clip(0.01))


def _with_random_directions(
    model: LayeredModel, dataset: Dataset, spread: float, rng: np.random.Generator
) -> LayeredModel:
    """Each hidden unit's input is a random straight line in the columns, with that ``spread``.

    Weights that were random from level to level would give features with no smoothness.
    """
    visible_base, hidden_base = np.split(model.base, [model.n_visible])
    means = model.visible.mean(visible_base)
    slopes = dataset.coder.slopes()
    n_inputs = slopes.shape[0]
    some = dataset.sample(_ROWS_FOR_DIRECTIONS, rng)
    blocks = [(as_dense(some.read(part)) - means[:n_inputs]) @ slopes for part in some.parts()]
    directions = _random_directions(np.nan_to_num(np.vstack(blocks)), model.n_hidden, spread, rng)
    weights = np.pad(slopes @ directions, ((0, model.n_visible - n_inputs), (0, 0)))
    fields = hidden_base + spread / 2 * rng.standard_normal(model.n_hidden)
    activity = expit(fields / _flattening(spread))
    return replace(
        model,
        weights=weights,
        visible_bias=visible_base - np.einsum("vh,h->v", weights, activity),
        hidden_bias=fields - np.einsum("v,vh->h", means, weights),
        base=np.append(visible_base, logit(activity)),
    )


def _less_hidden_ties(
    lateral: Lateral, model: LayeredModel, spread: float
) -> tuple[Lateral, np.ndarray]:
    """Couplings that undo the ties of random hidden units, and the tilt that keeps the means.

    To second order, a unit of weights w and variance v adds v (w . (x - mean))^2 / 2 to log p(x).
    """
    visible_base, hidden_base = np.split(model.base, [model.n_visible])
    activity = expit(hidden_base)
    variances = activity * (1 - activity) / _flattening(spread)
    with one_blas_thread():
        loadings, *_ = np.linalg.lstsq(lateral.scores.toarray(), model.weights)
        ties = loadings * variances @ loadings.T
        means = model.visible.mean(visible_base) @ lateral.scores
        tilt = lateral.scores @ (ties @ means)
    couplings = lateral.couplings - (ties + ties.T) / 2
    return Lateral(model.visible, lateral.scores, couplings), tilt


def with_couplings(
    model: LayeredModel, dataset: Dataset, plan: StartPlan, rng: np.random.Generator
) -> LayeredModel:
    """A first model whose columns follow their pairwise model, in place of their own rates."""
    pairwise = fit_couplings(dataset, plan.refines_couplings, rng) if plan.fits_couplings else None
    if pairwise is None:
        return model
    lateral = pairwise.lateral
    shifts = np.nan_to_num(pairwise.biases - model.base[: model.n_visible])
    if plan.spread:
        lateral, tilt = _less_hidden_ties(lateral, model, plan.spread)
        shifts += tilt
    return replace(model.tilted(shifts), lateral=lateral)


def _with_regression(model: LayeredModel, regression: Coefficients) -> LayeredModel:
    """A classifier whose p(y | x) is that regression's."""
    n_inputs, n_classes = regression.of_units.shape
    visible_base = model.base[: model.n_visible]
    priors = model.visible.mean(visible_base)[n_inputs:]
    # A shift of all the classes' edges changes no odds, and this one keeps the inputs' means.
    direct = regression.of_units - (regression.of_units * priors).sum(axis=1, keepdims=True)

    inputs = regression.machine or model
    label_weights = np.zeros((n_classes, model.n_hidden))
    if regression.machine:
        label_weights = regression.of_hidden.T
    return replace(
        model,
        weights=np.vstack([inputs.weights[:n_inputs], label_weights]),
        visible_bias=np.append(inputs.visible_bias[:n_inputs], regression.intercepts),
        hidden_bias=inputs.hidden_bias,
        base=np.append(visible_base, inputs.base[inputs.n_visible :]),
        direct=np.pad(direct, ((0, n_classes), (0, 0))),
    )


def _first_model(start: Start) -> tuple[LayeredModel, State]:
    """The first model, and the trainer's state, which lists the direct edges that learn."""
    dataset = start.dataset
    plan = start.plan
    rng = start.rng
    model = independent_model(
        dataset.visible, start.visible_base, plan.n_hidden, plan.sparsity, plan.start.activity, rng
    )
    if plan.start.spread:
        model = _with_random_directions(model, dataset, plan.start.spread, rng)
    model = with_couplings(model, dataset, plan.start, rng)
    state = start.state
    if plan.start.chooses_edges:
        model, edges = with_direct_edges(model, start)
        state = state | {"edges": edges, "edge_slacks": edge_slacks(model, edges, start)}
    if dataset.regression:
        model = _with_regression(model, dataset.regression)
    return model, state


def layered_trainer(start: Start) -> tuple[Trainer, LayeredModel]:
    dataset = start.dataset
    plan = start.plan
    n_visible = len(start.visible_base)
    request = f"A machine of {n_visible:,} visible and {plan.n_hidden:,} hidden units"
    check_size(80 * n_visible * plan.n_hidden, request, "Lower n_components, or select columns.")
    if start.earlier is None:
        model, state = _first_model(start)
    else:
        model = replace(start.earlier, base=start.continued_base)
        state = start.state
    if dataset.n_classes and model.direct is None:
        model = replace(model, direct=np.zeros((n_visible, dataset.n_classes)))
    model.modes = start.modes
    if model.lateral and not plan.by_chains:
        return PseudolikelihoodTrainer(model, state.get("edges", NO_EDGES), plan, state), model
    return LayeredTrainer(model, plan, len(dataset), state, dataset.coder.smoothers), model
