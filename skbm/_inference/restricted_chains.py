"""A restricted machine's chains: along a path of temperatures, or on a ladder of them."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skbm._inference.sampling import COOLING
from skbm._inference.tempering import even_ladder, nearest_levels, offers
from skbm._kernels import layout, walks
from skbm._kernels.layers import Particles
from skbm._utils.threads import Workers, per_task, slices

if TYPE_CHECKING:
    from skbm._inference.restricted import RestrictedMachine

_SETTLED = np.append(COOLING, np.ones(200))


class RestrictedPath:
    """Annealing over the visible units alone, with the hidden units summed out."""

    def __init__(self, machine: "RestrictedMachine") -> None:
        self.machine = machine
        self.sweep_cost = machine.sweep_cost
        visible = machine.base_layer.cumulant(machine.visible_base)
        self.log_z_base = float(visible.sum() + np.logaddexp(0, machine.hidden_base).sum())

    def draw_base(self, n_chains: int, rng: np.random.Generator) -> np.ndarray:
        fields = np.broadcast_to(self.machine.visible_base, (n_chains, self.machine.n_visible))
        return self.machine.base_layer.draw(fields, rng)

    def particles(
        self, states: np.ndarray, rng: np.random.Generator, known: np.ndarray | None
    ) -> Particles:
        particles = Particles(self.machine.layers, len(states), clamped=known is not None)
        particles.streams[:] = layout.new_streams(rng, len(states))
        if known is not None:
            particles.known[:, : states.shape[1]] = known
            states = np.where(np.isnan(known), states, known)
        particles.visible[:, : states.shape[1]] = states
        return particles

    def move(self, particles: Particles, betas: np.ndarray, workers: Workers) -> np.ndarray:
        layers, log_weights = self.machine.layers, np.zeros(len(particles.visible))

        def walk_chains(path: np.ndarray, chains: slice) -> None:
            walks.walk(layers, particles, chains.start, chains.stop, path, log_weights)

        n_steps = len(betas) - 1
        for steps in slices(n_steps, per_task(layout.GROUP * self.sweep_cost, n_steps)):
            path = betas[steps.start : steps.stop + 1].astype(np.float32)
            tasks = workers.share(len(log_weights), self.sweep_cost * (len(path) - 1))
            workers.map(partial(walk_chains, path), tasks)
            workers.report(len(path) - 1, "sweep")
        return log_weights

    def walk(
        self,
        states: np.ndarray,
        betas: np.ndarray,
        rng: np.random.Generator,
        workers: Workers,
        known: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        particles = self.particles(states, rng, known)
        log_weights = self.move(particles, betas, workers)
        return particles.visible[:, : states.shape[1]], log_weights

    def cooled(
        self, n_chains: int, rng: np.random.Generator, workers: Workers, known: np.ndarray | None
    ) -> np.ndarray:
        return self.walk(self.draw_base(n_chains, rng), _SETTLED, rng, workers, known)[0]


class RestrictedWalkers:
    most_levels = 32  # a ladder passes through the weights as one chunk of rows

    def __init__(
        self,
        path: RestrictedPath,
        states: np.ndarray,
        known: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        self.path, self.known, self.rng = path, known, rng
        self.particles = path.particles(states, rng, known)
        self.n_chains, self.n_visible = states.shape
        self.betas, self.sweep_cost, self.rounds = np.ones(1), path.sweep_cost, 0

    def first_ladder(self) -> np.ndarray:
        return even_ladder(16)

    def set_ladder(self, betas: np.ndarray) -> None:
        ladders = self.particles.visible[:, : self.n_visible].reshape(
            self.n_chains, -1, self.n_visible
        )
        states = ladders[:, nearest_levels(self.betas, betas)].reshape(-1, self.n_visible)
        self.particles, self.betas = self.path.particles(states, self.rng, self.known), betas

    def advance(self, n_rounds: int, workers: Workers) -> np.ndarray:
        if len(self.betas) == 1:
            self.path.move(self.particles, np.ones(n_rounds + 1), workers)
            return np.zeros(0)
        layers, betas = self.path.machine.layers, self.betas.astype(np.float32)
        swaps = np.zeros((self.n_chains, len(betas)), np.float32)

        def temper(rounds: slice, chains: slice) -> None:
            span = self.rounds + rounds.start, rounds.stop - rounds.start
            walks.temper(layers, self.particles, chains.start, chains.stop, betas, *span, swaps)

        cost = 2 * len(betas) * self.sweep_cost
        for rounds in slices(n_rounds, per_task(cost, n_rounds)):
            tasks = workers.share(self.n_chains, cost * (rounds.stop - rounds.start))
            workers.map(partial(temper, rounds), tasks)
        rates = swaps[:, :-1].mean(axis=0) / offers(self.rounds, n_rounds, len(betas))
        self.rounds += n_rounds
        return rates

    def states(self) -> np.ndarray:
        return self.particles.visible[:: len(self.betas), : self.n_visible]

    def observe(self, n_chains: int, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states = self.states()[:n_chains]
        return -self.path.machine.log_weights(states), states[:, units] > 0
