"""Trains a deep machine: layer by layer, and then jointly (Salakhutdinov and Hinton 2009).

The even layers and the odd ones are the two sides of one restricted machine, whose own loop makes
the joint updates. Its clamped phase is mean field.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from skbm._models.deep.model import DeepModel
from skbm._models.layered.model import LayeredModel
from skbm._models.units.units import Units
from skbm._training.dataset import Dataset, UnitCoder
from skbm._training.layered import Depth, LayeredTrainer
from skbm._training.layered_start import independent_model, with_couplings
from skbm._training.memory import State
from skbm._training.plan import Plan
from skbm._training.request import Request
from skbm._training.single import train_layer
from skbm._training.trainer import Start, base_fields

_UPPER_SHARE = 0.5  # the lower machine already has a prior of its own, so both cannot act in full
_CELLS_FOR_UPPER_LAYERS = 2**25


def _hidden_base(machine: LayeredModel) -> np.ndarray:
    return machine.base[machine.n_visible :]


def _hidden_rows(
    machine: LayeredModel, rows: Dataset, visible_means: np.ndarray, rng: np.random.Generator
) -> Dataset:
    """The hidden means of some rows, for the next layer to learn from."""
    some = rows.sample(_CELLS_FOR_UPPER_LAYERS // machine.n_hidden, rng)
    means = []
    for part in some.parts():
        values = some.draw(part, rng)
        means.append(machine.hidden_means(np.where(np.isnan(values), visible_means, values)))
    coder = UnitCoder(Units.of_bits(machine.n_hidden))
    return Dataset.of_rows(np.vstack(means), coder, some.weights)


def _pretrained_layers(start: Start, sizes: list[int]) -> list[LayeredModel]:
    """Each one makes as many updates as the whole machine will."""
    plan = start.plan
    rows = start.dataset
    visible_means = rows.visible.mean(start.visible_base)
    machines: list[LayeredModel] = []
    for size in sizes:
        if machines:
            rows = _hidden_rows(machines[-1], rows, visible_means.astype(np.float32), start.rng)
            visible_means = expit(_hidden_base(machines[-1]))
        request = Request(
            "layers",
            size,
            plan.parameters,
            optimizer=plan.optimizer,
            batch_size=plan.batch_size,
            n_iter=math.ceil(plan.n_iter * len(start.dataset) / len(rows)),
            n_sweeps=plan.n_sweeps,
            n_chains=plan.n_chains,
            alpha=plan.alpha,
            l1_ratio=plan.l1_ratio,
        )
        title = f"Layer {len(machines) + 1}"
        machines.append(train_layer(rows, request, title, start.rng, start.workers))
    return machines


def _independent_layers(start: Start, sizes: list[int]) -> list[LayeredModel]:
    dataset = start.dataset
    plan = start.plan.start
    rng = start.rng
    lowest = independent_model(dataset.visible, start.visible_base, sizes[0], 0, plan.activity, rng)
    machines = [with_couplings(lowest, dataset, plan, rng)]
    for size in sizes[1:]:
        base = _hidden_base(machines[-1])
        units = Units.of_bits(len(base))
        machines.append(independent_model(units, base, size, 0, plan.activity, rng))
    return machines


def initial_stack(start: Start, sizes: list[int]) -> DeepModel:
    """Each layer joins in centred form, so that it leaves the means below it as they were."""
    make_layers = _pretrained_layers if start.plan.start.pretrains else _independent_layers
    lowest, *upper = make_layers(start, sizes)
    biases = [lowest.hidden_bias]
    blocks = []
    for machine in upper:
        block = _UPPER_SHARE * machine.weights
        base = _hidden_base(machine)
        blocks.append(block)
        biases[-1] = biases[-1] - np.einsum("lu,u->l", block, expit(base))
        biases.append(_UPPER_SHARE * machine.hidden_bias + (1 - _UPPER_SHARE) * base)
    bases = [start.visible_base, *map(_hidden_base, [lowest, *upper])]
    by_side = np.concatenate(bases[::2] + bases[1::2])
    return DeepModel.stacked(replace(lowest, hidden_bias=biases[0]), blocks, biases[1:], by_side)


class DeepTrainer:
    """The inputs' means are the rows', and every hidden layer has running ones."""

    def __init__(self, start: DeepModel, plan: Plan, dataset: Dataset, state: State) -> None:
        self.start = start
        self.n_inputs = start.layers.sizes[0]
        depth = Depth(self.n_inputs, start.layers.reaches())
        smoothers = dataset.coder.smoothers
        self.sides = LayeredTrainer(start.joint, plan, len(dataset), state, smoothers, depth)
        self.population = self.sides.population
        self.prepare = self.sides.prepare
        self.ascend = self.sides.ascend
        self.state = self.sides.state

    @property
    def biases(self) -> np.ndarray:
        return self.sides.biases

    def model(self) -> DeepModel:
        joint = self.sides.model()
        even_hidden = slice(self.n_inputs, joint.n_visible)
        joint.base[even_hidden] = base_fields(self.sides.visible_means[even_hidden])
        return DeepModel(joint, self.start.layers, self.start.modes)

    def loss(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        model = self.model()
        imputed = np.where(np.isnan(values), self.sides.visible_means[: self.n_inputs], values)
        fields = model.visible_fields(imputed, expit(model.hidden_fields(imputed)))
        return -model.visible.log_densities(values, fields)
