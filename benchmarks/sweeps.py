"""Gibbs sweeps against dwave-samplers: whole public calls, one thread, the same schedule."""

from collections.abc import Iterator
from pathlib import Path

import dimod
import numpy as np
from common import Row, dense_glass, lattice, main, median_times, random_graph
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse

from skbm import Network

N_SWEEPS = 1000


def compare(name: str, weights: sparse.csr_array, n_reads: int) -> Row:
    n = weights.shape[0]
    upper = sparse.triu(weights)
    bqm = dimod.BQM.from_numpy_vectors(np.zeros(n), (upper.row, upper.col, -upper.data), 0, "SPIN")
    field = np.sqrt((weights**2).sum() / n)
    betas = np.geomspace(0.5, 10, N_SWEEPS) / field
    energies = {}

    def ours() -> None:
        schedule = [(1 / beta, 1) for beta in betas]
        net = Network(weights, spin=True)
        energies["ours"] = net.anneal(schedule, n_reads=n_reads, random_state=0).energies

    def theirs() -> None:
        energies["theirs"] = (
            SimulatedAnnealingSampler()
            .sample(
                bqm,
                num_reads=n_reads,
                beta_schedule_type="custom",
                beta_schedule=betas,
                proposal_acceptance_criteria="Gibbs",
                seed=0,
            )
            .record.energy
        )

    peer, own = median_times(theirs, ours, rounds=3 if n_reads > 1 else 7)
    updates = n * n_reads * N_SWEEPS
    return {
        "Network": name,
        "Chains": n_reads,
        "dwave (ns/update)": f"{1e9 * peer / updates:.1f}",
        "skbm (ns/update)": f"{1e9 * own / updates:.2f}",
        "Ratio": f"{peer / own:.1f}",
        "Mean energy, dwave": f"{energies['theirs'].mean():.1f}",
        "Mean energy, skbm": f"{energies['ours'].mean():.1f}",
    }


def sweeps(_: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    networks = {
        "64 x 64 lattice": lattice(64, rng),
        "max-cut, 2,000 units, degree 20": random_graph(2000, 20_000, rng),
        "1,024 dense units": dense_glass(1024, rng),
    }
    for n_reads in 32, 1:
        for name, weights in networks.items():
            yield compare(name, weights, n_reads)


if __name__ == "__main__":
    main(sweeps=sweeps)
