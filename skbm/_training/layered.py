"""Trains a layered machine. The batch loop itself is in ``_kernels/batches.pyx``."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit
from sklearn.utils.extmath import randomized_svd

from skbm._kernels import layout
from skbm._kernels.batches import BatchLoop
from skbm._kernels.blocks import Weights
from skbm._kernels.coupling_ascent import CouplingAscent
from skbm._models.layered.model import FEWEST_TO_ROUND, LayeredModel, reconstruct
from skbm._models.layered.population import LayeredPopulation
from skbm._models.units.lateral import NO_EDGES, Lateral
from skbm._models.units.units import Units
from skbm._training.dataset import Block, Dataset, Smoother
from skbm._training.direct_edges import edge_paces, edge_slacks, with_direct_edges
from skbm._training.logistic import Coefficients
from skbm._training.pairwise import fit_couplings
from skbm._training.plan import MEAN_UPDATE, Plan
from skbm._training.pseudolikelihood import PseudolikelihoodTrainer
from skbm._training.trainer import Start, State, Trainer
from skbm._utils.checks import as_dense, check_size
from skbm._utils.threads import SERIAL, Workers, one_blas_thread, per_task

_MOMENTS = ("weight_moments", "visible_moments", "hidden_moments", "own_moments", "direct_moments")
_UPDATES_TO_SMOOTH = 16
_ACTIVE_AT_START = 14  # a sparse start gives better likelihoods and features, and faster sweeps


def initial_model(
    visible: Units,
    visible_base: np.ndarray,
    n_hidden: int,
    sparsity: float,
    least_activity: float,
    rng: np.random.Generator,
) -> LayeredModel:
    """Nearly independent units, each visible one distributed as in the data."""
    weights = 0.01 * rng.standard_normal((len(visible_base), n_hidden), np.float32)
    # Rare units all turn on together far out along a Gaussian column, in a mode no chain visits.
    sparsest = 0.5 if len(visible.gaussian.units) else 0.05
    activity = sparsity or np.clip(
        _ACTIVE_AT_START / max(n_hidden, 1), max(sparsest, least_activity), 0.5
    )
    hidden_base = np.full(n_hidden, logit(activity))
    visible_bias = visible_base - activity * weights.sum(axis=1)
    hidden_bias = hidden_base - np.einsum("v,vh->h", visible.mean(visible_base), weights)
    base = np.concatenate([visible_base, hidden_base])
    return LayeredModel(weights, visible_bias, hidden_bias, base, visible)


def with_random_directions(
    model: LayeredModel, dataset: Dataset, spread: float, rng: np.random.Generator
) -> LayeredModel:
    """Each hidden unit's input is a random straight line in the columns, with that ``spread``.

    Weights that are random from level to level would give features with no smoothness. The columns
    are half whitened, so that a few strong directions do not take all the units.
    """
    slopes = dataset.coder.slopes()
    n_inputs = dataset.coder.visible.n_units
    means = model.visible.mean(model.base[: model.n_visible])
    some = dataset.sample(1000, rng)
    rows = np.vstack(
        [(as_dense(some.read(part)) - means[:n_inputs]) @ slopes for part in some.parts()]
    )
    rows = np.nan_to_num(rows)
    scales = 1 / np.sqrt(rows.std(axis=0) + 0.1)  # a rare flag is only partly scaled up
    directions = rng.standard_normal((rows.shape[1], model.n_hidden))
    with one_blas_thread():
        sizes, axes = randomized_svd(rows * scales, min(*rows.shape, 64), n_iter=1, random_state=0)[
            1:
        ]
        floor = 0.05 * (sizes**2).mean() + 1e-9
        damping = ((sizes[-1] ** 2 + floor) / (sizes**2 + floor)) ** 0.25
        directions = scales[:, None] * (directions + axes.T * (damping - 1) @ (axes @ directions))
        directions *= spread / (rows @ directions).std(axis=0).clip(0.01)
    weights = np.pad(slopes @ directions, ((0, model.n_visible - n_inputs), (0, 0)))
    fields = model.base[model.n_visible :] + spread / 2 * rng.standard_normal(model.n_hidden)
    activity = expit(fields / np.sqrt(1 + np.pi * spread**2 / 8))
    return replace(
        model,
        weights=weights,
        visible_bias=model.base[: model.n_visible] - np.einsum("vh,h->v", weights, activity),
        hidden_bias=fields - np.einsum("v,vh->h", means, weights),
        base=np.append(model.base[: model.n_visible], logit(activity)),
    )


def with_couplings(
    model: LayeredModel, dataset: Dataset, plan: Plan, rng: np.random.Generator
) -> LayeredModel:
    """A first model whose columns follow their pairwise model, in place of their own rates."""
    if (found := fit_couplings(dataset, plan.refines_couplings, rng)) is None:
        return model
    shifts = np.nan_to_num(found[1] - model.base[: model.n_visible])
    lateral = found[0]
    if plan.first_spread:
        lateral, tilt = _less_hidden_ties(lateral, model, plan.first_spread)
        shifts += tilt
    return replace(model.tilted(shifts), lateral=lateral)


def _less_hidden_ties(
    lateral: Lateral, model: LayeredModel, spread: float
) -> tuple[Lateral, np.ndarray]:
    """Couplings that undo the ties of random hidden units, and the tilt that keeps the means.

    To second order, a unit of weights w and variance v adds v (w . (x - mean))**2 / 2 to log p(x).
    """
    activity = expit(model.base[model.n_visible :])
    variances = activity * (1 - activity) / np.sqrt(1 + np.pi * spread**2 / 8)
    with one_blas_thread():
        loadings = np.linalg.lstsq(lateral.scores.toarray(), model.weights)[0]
        ties = loadings * variances @ loadings.T
        means = model.visible.mean(model.base[: model.n_visible]) @ lateral.scores
        tilt = lateral.scores @ (ties @ means)
    couplings = lateral.couplings - (ties + ties.T) / 2
    return Lateral(model.visible, lateral.scores, couplings), tilt


def with_edges(model: LayeredModel, edges: Coefficients) -> LayeredModel:
    """A classifier whose p(y | x) is that regression's."""
    n_inputs, n_classes = edges.of_units.shape
    priors = model.visible.mean(model.base[: model.n_visible])[n_inputs:]

    # A shift of all the classes' edges changes no odds, and this one keeps the inputs' means.
    direct = edges.of_units - (edges.of_units * priors).sum(axis=1, keepdims=True)
    weights = model.weights[:n_inputs]
    label_weights = np.zeros((n_classes, model.n_hidden))
    input_bias = model.visible_bias[:n_inputs]
    if machine := edges.machine:
        weights = machine.weights
        input_bias = machine.visible_bias
        label_weights = edges.of_hidden.T
        base = np.append(model.base[: model.n_visible], machine.base[n_inputs:])
        model = replace(model, hidden_bias=machine.hidden_bias, base=base)
    return replace(
        model,
        weights=np.vstack([weights, label_weights]),
        visible_bias=np.append(input_bias, edges.intercepts),
        direct=np.pad(direct, ((0, n_classes), (0, 0))),
    )


def round_for_training(weights: Weights) -> None:
    """With room for the weights to grow within a block."""
    if weights.shape[0] * weights.shape[1] >= FEWEST_TO_ROUND:
        weights.round(1.5 * weights.reach() + 32)


class LayeredTrainer:
    def __init__(
        self,
        start: LayeredModel,
        plan: Plan,
        n_rows: int,
        state: State,
        smoothers: dict[int, Smoother] | None = None,
        depth: tuple[int, np.ndarray] | None = None,
    ) -> None:
        """``smoothers`` has the first unit of each ordinal column. ``depth`` is for ``deepen``."""
        self.start = start
        self.plan = plan
        self.visible_base, hidden_base = np.split(start.base, [start.n_visible])
        self.depth = depth
        self.visible_means = start.visible.mean(self.visible_base)
        if "deep_means" in state:
            self.visible_means[depth[0] if depth else 0 :] = state["deep_means"]
        self.edges = state.get("edges", NO_EDGES) if start.lateral else NO_EDGES
        # A pairwise model is read edge by edge, where a table's noise would show.
        self.weights = start.new_weights(tabled_noise=start.n_hidden > 0, edges=self.edges)
        self.smoothers = smoothers or {}
        self.unsmoothed = np.array(state.get("unsmoothed", [0.0, 0.0]))  # updates, and their rates
        self.batch_size = min(plan.batch_size, n_rows)
        self._equip(plan.n_chains, {"hidden_means": expit(hidden_base)} | state)

    def _equip(self, n_chains: int, state: State) -> None:
        plan = self.plan
        self.n_chains = n_chains
        self.loop = BatchLoop(
            self.weights,
            self.visible_means,
            state["hidden_means"],
            MEAN_UPDATE,
            self.batch_size,
            n_chains,
            plan.solver != "cd",
            plan.n_classes,
            plan.generative,
            plan.discriminative,
            plan.optimizer == "adam",
            plan.l1,
            plan.l2,
            plan.sparsity,
            plan.sparsity_cost,
        )
        self.loop.ascent.learns_direct = plan.learns_edges
        self.visible_means = self.loop.ascent.visible_means[: self.start.n_visible]
        if self.depth:
            self.loop.deepen(*self.depth)
        for name in _MOMENTS:
            if name in state and plan.optimizer == "adam":
                getattr(self.loop.ascent, name)[...] = state[name]
        if self.edges.size:
            self.loop.coupling_ascent = self._coupling_ascent(state)

    def _coupling_ascent(self, state: State) -> CouplingAscent:
        plan = self.plan
        lateral = self.start.lateral
        assert lateral
        ascent = CouplingAscent(
            self.weights.couplings,
            self.edges,
            edge_paces(lateral, self.edges, self.visible_means),
            self.visible_means @ lateral.scores,
            self.batch_size + self.n_chains,
            plan.optimizer == "adam",
            plan.edge_alpha * plan.request.l1_ratio,
            plan.edge_alpha * (1 - plan.request.l1_ratio),
        )
        ascent.edge_slacks[: self.edges.shape[1]] = state.get("edge_slacks", 0)
        ascent.edge_moments[...] = state.get("edge_moments", 0)
        ascent.edge_centres[...] = state.get("edge_centres", ascent.edge_weights)
        return ascent

    def _lateral(self) -> Lateral | None:
        lateral = self.start.lateral
        ascent = self.loop.coupling_ascent
        if not (lateral and ascent):
            return lateral
        return lateral.with_weights(self.edges, ascent.edge_weights[: self.edges.shape[1]])

    @property
    def biases(self) -> np.ndarray:
        return np.concatenate([self.weights.visible_bias, self.weights.hidden_bias])

    def population(
        self,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None,
        bases: np.ndarray,
        clamp: np.ndarray | None = None,
    ) -> LayeredPopulation:
        if clamp is not None:  # a deep machine's even layers follow the inputs, and stay free
            n_deep = self.start.n_visible - clamp.shape[1]
            clamp = np.pad(clamp, ((0, 0), (0, n_deep)), constant_values=np.nan)
        return LayeredPopulation(self.weights, n_chains, rng, states, clamp, bases)

    def _smooth(self, strength: float) -> None:
        """A proximal step, in the centred weights, on their curvature across ordinal levels."""
        weights = self.weights
        n_hidden = self.start.n_hidden
        hidden_means = self.loop.ascent.hidden_means[:n_hidden]
        for first, smoother in self.smoothers.items():
            matrix = smoother(strength).astype(np.float32)
            units = slice(first, first + len(matrix))
            own = weights.matrix[units, :n_hidden]
            step = matrix @ own - own
            own += step
            weights.visible_bias[units] -= step @ hidden_means
            weights.hidden_bias[:n_hidden] -= self.visible_means[units] @ step
        weights.publish_all()

    def prepare(self, rates: np.ndarray) -> None:
        self.unsmoothed += [len(rates), rates.sum()]
        if self.smoothers and self.unsmoothed[0] >= _UPDATES_TO_SMOOTH:
            self._smooth(np.inf if self.plan.straight_levels else self.unsmoothed[1])
            self.unsmoothed[:] = 0
        round_for_training(self.weights)

    def ascend(
        self,
        block: Block,
        rates: np.ndarray,
        chains: LayeredPopulation,
        shares: np.ndarray,
        n_sweeps: int,
        rng: np.random.Generator,
        workers: Workers,
    ) -> None:
        if chains.n_chains != self.n_chains:
            self._equip(chains.n_chains, self.state())
        loop = self.loop
        greys = block.greys
        if greys is not None:
            greys = np.where(np.isnan(greys), self.visible_means[: greys.shape[1]], greys)
        if greys is not None and (dropout := self.plan.request.dropout):
            greys = (
                greys * (rng.random(greys.shape, np.float32) >= dropout) / np.float32(1 - dropout)
            )
        if block.imputed is not None or block.labels is not None:
            loop.clamper.slots.streams[:] = layout.new_streams(rng, self.batch_size)
        chain_cost = n_sweeps * self.start.sweep_cost
        cost = (chain_cost + self.start.sweep_cost) * self.n_chains
        chunk = per_task(chain_cost, -(-self.n_chains // workers.for_rounds(cost)))
        loop.clamper.load(block.values, block.imputed, block.labels)
        loop.load(
            block.bounds,
            block.shares,
            greys,
            rates,
            chains.chains,
            shares,
            n_sweeps,
            chunk,
            block.offsets,
        )
        workers.finish(loop.work, cost)
        chains.stale = True

    def _visible(self) -> Units:
        visible = self.start.visible
        precisions = self.weights.units.precisions[visible.gaussian.units].astype(np.float64)
        return Units(visible.kinds, precisions) if len(precisions) else visible

    def model(self) -> LayeredModel:
        n_visible, n_hidden = self.weights.shape
        hidden_means = self.loop.ascent.hidden_means[:n_hidden].astype(np.float64)
        return LayeredModel(
            self.weights.matrix[:n_visible, :n_hidden].astype(np.float64),
            self.weights.visible_bias[:n_visible].astype(np.float64),
            self.weights.hidden_bias[:n_hidden].astype(np.float64),
            np.concatenate([self.visible_base, logit(hidden_means.clip(1e-3, 1 - 1e-3))]),
            self._visible(),
            self.start.modes,
            self._lateral(),
            self.weights.direct[:, : self.plan.n_classes].astype(np.float64)
            if self.plan.n_classes
            else None,
        )

    def state(self) -> State:
        ascent = self.loop.ascent
        moments = _MOMENTS if self.plan.optimizer == "adam" else ()
        state = {name: getattr(ascent, name).copy() for name in moments}
        if self.depth:
            state["deep_means"] = self.visible_means[self.depth[0] :].copy()
        if coupling_ascent := self.loop.coupling_ascent:
            state |= {"edges": self.edges, "edge_moments": coupling_ascent.edge_moments.copy()}
            state["edge_slacks"] = coupling_ascent.edge_slacks[: self.edges.shape[1]].copy()
            state["edge_centres"] = coupling_ascent.edge_centres.copy()
        state["unsmoothed"] = self.unsmoothed.copy()
        return state | {"hidden_means": ascent.hidden_means[: self.start.n_hidden].copy()}

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        imputed = np.where(np.isnan(values), self.visible_means, values)
        fields = reconstruct(self.weights, imputed, False, rng, SERIAL)
        if lateral := self._lateral():
            fields = fields + lateral.fields(imputed)
        fields = fields + self.model().direct_fields(imputed) if self.plan.n_classes else fields
        return -self._visible().log_densities(values, fields)


def layered_trainer(start: Start) -> tuple[Trainer, LayeredModel]:
    state = start.state
    by_chains = start.plan.solver != "pseudolikelihood"
    dataset = start.dataset
    plan = start.plan
    n_visible = len(start.visible_base)
    request = f"A machine of {n_visible:,} visible and {plan.n_hidden:,} hidden units"
    check_size(80 * n_visible * plan.n_hidden, request, "Lower n_components, or select columns.")
    if start.earlier is None:
        model = initial_model(
            dataset.visible,
            start.visible_base,
            plan.n_hidden,
            plan.sparsity,
            plan.first_activity,
            start.rng,
        )
        if plan.first_spread:
            model = with_random_directions(model, dataset, plan.first_spread, start.rng)
        if by_chains:
            model = with_couplings(model, dataset, plan, start.rng)
        if plan.learns_couplings:
            model, edges = with_direct_edges(model, start)
            state = state | {"edges": edges, "edge_slacks": edge_slacks(model, edges, start)}
        model = with_edges(model, dataset.edges) if dataset.edges else model
    else:
        model = replace(
            start.earlier, base=np.append(start.visible_base, start.earlier.base[n_visible:])
        )
    if dataset.n_classes and model.direct is None:
        model = replace(model, direct=np.zeros((n_visible, dataset.n_classes)))
    model.modes = start.modes
    if model.lateral and not by_chains:
        return PseudolikelihoodTrainer(model, state.get("edges", NO_EDGES), plan, state), model
    return LayeredTrainer(model, plan, len(dataset), state, dataset.coder.smoothers), model
