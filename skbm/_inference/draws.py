"""Runs a network's chains, records them, and diagnoses them."""

import numpy as np

from skbm._algorithms.diagnostics import diagnose, diagnose_energies
from skbm._algorithms.tempering import Ladders
from skbm._inference.results import Draws
from skbm._kernels import layout
from skbm._models.graph.model import GraphModel
from skbm._models.graph.population import GraphPopulation, SweepRecord
from skbm._utils.threads import Workers, per_task, slices


def plain_draws(
    chains: GraphPopulation, temperature: float, lengths: tuple[int, int, int], workers: Workers
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """States, temperatures and swap rates. ``lengths`` holds burn-in, draws and thinning."""
    burn_in, n_draws, thin = lengths
    n_units = chains.graph.n_units
    beta = 1 / temperature if temperature else np.inf
    words = np.empty((n_draws, *chains.on.shape), np.uint32)
    chains.sweep(np.broadcast_to(beta, (burn_in, 1)), workers)
    chains.sweep(
        np.broadcast_to(beta, (n_draws * thin, 1)), workers, SweepRecord(thin, words=words)
    )
    states = np.empty((chains.n_chains, n_draws, n_units), np.int8)
    for chain in range(chains.n_chains):
        for part in slices(n_draws, per_task(10 * n_units, n_draws)):
            lanes = chain + len(chains.on) * layout.GROUP * np.arange(part.start, part.stop)
            states[chain, part] = layout.unpack(words.reshape(-1, words.shape[2]), lanes, n_units)
    return states, np.array([temperature]), np.zeros(0)


def tempered_draws(
    model: GraphModel,
    chains: GraphPopulation,
    temperature: float,
    lengths: tuple[int, int, int],
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    burn_in, n_draws, thin = lengths
    ladders = Ladders.plain(chains).tuned(model.melting_beta, rng, workers)
    ladders.advance(burn_in, rng, workers)
    states = np.empty((chains.n_chains, n_draws, chains.graph.n_units), np.int8)
    for draw in range(n_draws):
        ladders.advance(thin, rng, workers)
        states[:, draw] = ladders.states()
    with np.errstate(divide="ignore"):
        return states, temperature / ladders.betas, ladders.swap_rates


def judge(
    chains: GraphPopulation, states: np.ndarray, temperatures: np.ndarray, swap_rates: np.ndarray
) -> Draws:
    """Only chains that share a clamp should agree. States are left as 0 and 1."""
    groups = np.zeros(len(states), int)
    if len(chains.clamp) > 1 and chains.clamp.size:
        codes = np.nan_to_num(chains.clamp, nan=2).astype(np.int8)
        groups = np.unique(codes, axis=0, return_inverse=True)[1].ravel()
    energies = np.array([chains.graph.energies(draws.view(bool)) for draws in states])
    rhat, ess = diagnose(states.view(bool), groups)
    energy_rhat, energy_ess = (float(value[0]) for value in diagnose_energies(energies, groups))
    return Draws(states, energies, rhat, ess, energy_rhat, energy_ess, temperatures, swap_rates)
