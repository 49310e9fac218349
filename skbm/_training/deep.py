"""Trains a deep machine: layer by layer, and then jointly in the restricted machine's own loop."""

import numpy as np
from scipy.special import expit, logit

from skbm._models.deep.model import DeepModel
from skbm._models.layered.model import LayeredModel
from skbm._models.units.units import Units
from skbm._training.dataset import Dataset, UnitCoder
from skbm._training.layered import LayeredTrainer, initial_model, with_couplings
from skbm._training.plan import Plan
from skbm._training.request import Request
from skbm._training.single import train_layer
from skbm._training.trainer import Start, State

_SHARED = "optimizer", "batch_size", "n_sweeps", "n_chains", "alpha"
_UPPER_SHARE = 0.5  # the lower machine already has a prior of its own, so both cannot act in full
_CELLS_FOR_UPPER_LAYERS = 2**25


def initial_stack(start: Start, sizes: list[int]) -> DeepModel:
    """Each layer joins in centred form, so that it leaves the means below it as they were."""
    dataset = start.dataset
    visible_base = start.visible_base
    plan = start.plan
    rng = start.rng
    machines: list[LayeredModel] = []
    rows = dataset
    units = dataset.visible
    base = visible_base
    for k, size in enumerate(sizes):
        if plan.pretrains:
            shared = {name: getattr(plan, name) for name in _SHARED}
            n_iter = -(-plan.n_iter * len(dataset) // len(rows))
            request = Request(
                "layers",
                size,
                plan.request.names,
                n_iter=n_iter,
                l1_ratio=plan.request.l1_ratio,
                **shared,
            )
            machine = train_layer(rows, request, f"Layer {k + 1}", rng, start.workers)
        else:
            machine = initial_model(units, base, size, 0, plan.first_activity, rng)
            machine = machine if k else with_couplings(machine, dataset, plan, rng)
        machines.append(machine)
        if plan.pretrains and k + 1 < len(sizes):
            some = rows.sample(_CELLS_FOR_UPPER_LAYERS // size, rng)
            usual = units.mean(base).astype("f4")
            drawn = (some.draw(part, rng) for part in some.parts())
            means = np.vstack(
                [machine.hidden_means(np.where(np.isnan(x), usual, x)) for x in drawn]
            )
            rows = Dataset.of_rows(means, UnitCoder(Units.of_bits(size)), some.weights)
        units = Units.of_bits(size)
        base = machine.base[machine.n_visible :]
    bases = [visible_base, *(machine.base[machine.n_visible :] for machine in machines)]
    biases = [machines[0].hidden_bias]
    blocks = []
    for k, machine in enumerate(machines[1:], 1):
        blocks.append(block := _UPPER_SHARE * machine.weights)
        biases[-1] = biases[-1] - np.einsum("lu,u->l", block, expit(bases[k + 1]))
        biases.append(_UPPER_SHARE * machine.hidden_bias + (1 - _UPPER_SHARE) * bases[k + 1])
    machines[0].hidden_bias = biases[0]
    return DeepModel.stacked(
        machines[0], blocks, biases[1:], np.concatenate(bases[::2] + bases[1::2])
    )


class DeepTrainer:
    """The inputs' means are the data's, and every hidden layer has running ones."""

    def __init__(self, start: DeepModel, plan: Plan, dataset: Dataset, state: State) -> None:
        self.start = start
        n_inputs = start.layers.sizes[0]
        self.sides = sides = LayeredTrainer(
            start.joint,
            plan,
            len(dataset),
            state,
            dataset.coder.smoothers,
            (n_inputs, start.layers.reaches()),
        )
        self.population = sides.population
        self.prepare = sides.prepare
        self.ascend = sides.ascend
        self.state = sides.state
        self.deep = slice(n_inputs, start.joint.n_visible)

    @property
    def biases(self) -> np.ndarray:
        return self.sides.biases

    def model(self) -> DeepModel:
        joint = self.sides.model()
        joint.base[self.deep] = logit(
            self.sides.visible_means[self.deep].astype(float).clip(1e-3, 1 - 1e-3)
        )
        return DeepModel(joint, self.start.layers, self.start.modes)

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        model = self.model()
        imputed = np.where(np.isnan(values), self.sides.visible_means[: self.deep.start], values)
        fields = model.visible_fields(imputed, expit(model.hidden_fields(imputed)))
        return -model.visible.log_densities(values, fields)
