"""Runs chains, records them, and diagnoses them."""

import numpy as np

from skbm._inference.chains import Chains
from skbm._inference.diagnostics import clamp_groups, diagnose, diagnose_energies
from skbm._inference.results import Draws
from skbm._inference.tempering import tune_ladder
from skbm._inference.walkers import GraphWalkers
from skbm._kernels import layout
from skbm._utils.threads import Workers, per_task, slices


def record_draws(
    chains: Chains,
    clamp: np.ndarray,
    temperature: float,
    tempered: bool,
    lengths: tuple[int, int, int],
    workers: Workers,
) -> Draws:
    """``lengths`` holds the burn-in, the draws and the thinning. States are left as 0 and 1."""
    (burn_in, n_draws, thin), graph, n_chains = lengths, chains.graph, chains.n_chains
    walkers = GraphWalkers(chains, temperature)
    if tempered:
        tune_ladder(walkers, workers)
    walkers.advance(burn_in, workers)
    words = np.empty((n_draws, *chains.on.shape), np.uint32)
    swap_rates = walkers.advance(n_draws * thin, workers, thin, words)
    energies = graph.word_energies(words.reshape(-1, graph.width), workers).reshape(n_draws, -1)
    energies = np.ascontiguousarray(energies[:, :n_chains].T)
    states = np.empty((n_chains, n_draws, graph.n_units), np.int8)
    for part in slices(n_draws, per_task(10 * layout.GROUP * chains.on.size, n_draws)):
        stacked = words[part].reshape(-1, graph.width)
        bits = layout.unpack(stacked, len(stacked) * layout.GROUP, graph.n_units)
        shape = part.stop - part.start, len(chains.on) * layout.GROUP, graph.n_units
        states[:, part] = bits.reshape(shape)[:, :n_chains].swapaxes(0, 1)

    groups = clamp_groups(clamp, n_chains)
    rhat, ess = diagnose(states.view(bool), groups)
    energy_rhat, energy_ess = (float(value[0]) for value in diagnose_energies(energies, groups))
    with np.errstate(divide="ignore"):
        temperatures = np.append(temperature, 1 / walkers.betas[1:])
    return Draws(states, energies, rhat, ess, energy_rhat, energy_ess, temperatures, swap_rates)
