"""Gibbs sweeps against dwave-samplers, on the same schedule."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import Race, dense_glass, lattice, max_cut
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse

from skbm import Network


def networks() -> dict[str, sparse.csr_array]:
    rng = np.random.default_rng(0)
    return {
        "64 x 64 lattice": lattice(64, rng),
        "1,024 dense units": dense_glass(1024, rng),
    }


def race(name: str, weights: sparse.csr_array, n_reads: int) -> Race:
    """Each side starts from its own model object, and returns states and energies."""
    net, energies = Network(weights, spin=True), {}
    bqm, betas = (
        net.to_bqm(),
        np.geomspace(0.5, 10, 1000) / np.sqrt((weights**2).sum() / net.n_units),
    )
    options = {
        "beta_schedule_type": "custom",
        "beta_schedule": betas,
        "proposal_acceptance_criteria": "Gibbs",
    }

    def ours() -> None:
        schedule = [(1 / beta, 1) for beta in betas]
        energies["ours"] = net.anneal(schedule, n_reads=n_reads, random_state=0).energies.mean()

    def theirs() -> None:
        samples = SimulatedAnnealingSampler().sample(bqm, num_reads=n_reads, seed=0, **options)
        energies["theirs"] = samples.record.energy.mean()

    return Race(
        f"{name}, {n_reads} chain{'s' * (n_reads > 1)}",
        ours,
        {"dwave-samplers": theirs},
        lambda: "mean energy {ours:.0f}, {theirs:.0f}".format(**energies),
    )


def races(data: Path) -> Iterator[Race]:
    graphs = {name: max_cut(data, name) for name in ("G11", "G22", "G1")} | networks()
    for name, weights in graphs.items():
        yield race(name, weights, 64)
    for name in "G22", *networks():
        yield race(name, graphs[name], 1)
