"""Annealing with default schedules: time to dwave-samplers' quality, and best-known values."""

import csv
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openjij
from common import Row, dense_glass, lattice, main, median_times, read_entries, symmetric, timed
from dwave.samplers import SimulatedAnnealingSampler
from scipy import sparse

from skbm import Network

LENGTHS = [round(25 * 2 ** (step / 2)) for step in range(18)]
MARGINS = {"G14": 0.001, "G55": 0.003, "G70": 0.003}


def problems(data: Path) -> Iterator[tuple[str, Network, int, Callable[[np.ndarray], int]]]:
    """Each with its best-known value, and its objective recomputed from the file."""
    for folder, suffix in ("gset", "txt"), ("qubo", "sparse"):
        for name, *_, best in list(
            csv.reader((data / folder / "best_known.csv").read_text().split())
        )[1:]:
            n, i, j, q = read_entries(data / folder / f"{name}.{suffix}")
            if folder == "gset":
                net = Network(-symmetric(i, j, q, n), spin=True)
                yield name, net, int(best), lambda s, i=i, j=j, q=q: q @ (s[i] != s[j])
            else:
                q = np.where(i == j, q, 2 * q)
                net = Network.from_qubo(sparse.coo_array((q, (i, j)), shape=(n, n)))
                yield name, net, int(best), lambda x, i=i, j=j, q=q: q @ (x[i] * x[j])


def time_to_reach(
    goal: float, energies: Callable[[int, int], Any], limit: float
) -> tuple[int, float]:
    """The fewest sweeps whose mean energy over three seeds meets the goal, and their time."""
    for n_sweeps in LENGTHS:
        runs = [timed(lambda n=n_sweeps, seed=seed: energies(n, seed)) for seed in (1, 2, 3)]
        seconds = float(np.median([run[0] for run in runs]))
        if np.mean([run[1] for run in runs]) <= goal + 1e-9:
            return n_sweeps, seconds
        if seconds > limit:
            break
    return 0, np.inf


def race(name: str, net: Network) -> Row:
    bqm, peer = net.to_bqm(), SimulatedAnnealingSampler()
    found = []
    (seconds,) = median_times(
        lambda: found.append(peer.sample(bqm, num_reads=64, seed=len(found)).record.energy),
        rounds=1,
    )
    goal = float(np.mean(found))
    row = {"Problem": name, "dwave: mean energy": f"{goal:.1f}", "dwave (s)": f"{seconds:.2f}"}
    for rule in "gibbs", "metropolis":
        n_sweeps, own = time_to_reach(
            goal,
            lambda n, seed, rule=rule: (
                net.anneal(n_reads=64, n_sweeps=n, rule=rule, random_state=seed).energies
            ),
            seconds,
        )
        row[f"skbm, {rule}: times sooner (sweeps)"] = (
            f"{seconds / own:.1f} ({n_sweeps})" if n_sweeps else "not reached"
        )
    other, samples = timed(lambda: openjij.SASampler().sample(bqm, num_reads=64))
    return row | {
        "OpenJij: mean energy": f"{samples.record.energy.mean():.1f}",
        "OpenJij (s)": f"{other:.2f}",
    }


def annealing(data: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    yield race("64 x 64 glass", Network(lattice(64, rng), spin=True))
    yield race("dense glass, 512 units", Network(dense_glass(512, rng), spin=True))
    for name, net, *_ in problems(data):
        yield race(name, net)


def best_known(data: Path) -> Iterator[Row]:
    """Two threads. Each run is twice as long as the last, until the goal or 60 seconds."""
    for name, net, best, objective in problems(data):
        start, n_sweeps, lowest, seconds, last = time.perf_counter(), 1000, None, 0.0, 0.0
        for seed in range(1000):
            last, result = timed(
                lambda n=n_sweeps, net=net, seed=seed: net.anneal(
                    n_reads=64, n_sweeps=n, rule="metropolis", n_jobs=2, random_state=seed
                )
            )
            seconds = time.perf_counter() - start
            if lowest is None or result.best_energy < lowest.best_energy:
                lowest = result
            value = objective(lowest.best_state.astype(int))
            growth = 2 if last < 4 else 1
            if value / best >= 1 - MARGINS.get(name, 0) or seconds + 1.1 * growth * last > 60:
                break
            n_sweeps *= growth
        yield {"Problem": name, "Best known": best, "Found": value, "Seconds": f"{seconds:.1f}"}


if __name__ == "__main__":
    main(annealing=annealing, best_known=best_known)
