"""``minimize`` on standard problems: against their best-known values, and in a race."""

import csv
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import openjij
import simulated_bifurcation
import torch
from common import Row, main, read_entries, symmetric, timed
from dwave.samplers import SimulatedAnnealingSampler, TabuSampler
from scipy import sparse

from skbm import Network

torch.set_num_threads(1)
RACES = "G1", "G11", "G43", "bqp250-1", "bqp500-1"
SECONDS_FOR_A_LENGTH = 2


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


def goal(net: Network, best: int) -> float:
    """The energy of a best-known value."""
    return -net.weights.sum() / 2 - 2 * best if net.spin else best


def time_for_99(read: Callable[[], np.ndarray], target: float) -> float:
    """The time in which repeated reads reach the target with 99% confidence."""
    seconds, hits = 0.0, np.zeros(0, bool)
    while seconds < SECONDS_FOR_A_LENGTH:
        spent, energies = timed(read)
        seconds, hits = seconds + spent, np.append(hits, energies <= target + 1e-6)
    if not hits.any():
        return np.inf
    return (
        seconds / len(hits) * (np.log(0.01) / np.log1p(-hits.mean()) if hits.mean() < 0.99 else 1)
    )


def peers(net: Network) -> dict[str, Callable[[int], np.ndarray]]:
    """Each gives the energies of some reads of a given length."""
    bqm = net.to_bqm()
    fields, couplings = (
        torch.tensor(-x, dtype=torch.float32) for x in (net.biases, net.weights.toarray() / 2)
    )

    def bifurcation(length: int) -> np.ndarray:
        """Its pump takes 1,000 steps to rise. Of its four modes, these two did best."""
        options = {
            "best_only": False,
            "verbose": False,
            "early_stopping": False,
            "mode": "ballistic" if net.spin else "discrete",
        }
        domain = "spin" if net.spin else "binary"
        return simulated_bifurcation.minimize(
            couplings,
            fields,
            domain=domain,
            agents=32,
            max_steps=max(length, 1000 + 2 * length),
            **options,
        )[1].numpy()

    return {
        "dwave annealing": lambda n: (
            SimulatedAnnealingSampler()
            .sample(bqm, num_reads=1 + 30_000 // n, num_sweeps=n)
            .record.energy
        ),
        "dwave tabu": lambda n: (
            TabuSampler().sample(bqm, num_reads=1 + 10_000 // n, timeout=n // 50).record.energy
        ),
        "OpenJij": lambda n: (
            openjij.SASampler().sample(bqm, num_reads=1 + 30_000 // n, num_sweeps=n).record.energy
        ),
        "simulated-bifurcation": bifurcation,
    }


def annealing(data: Path) -> Iterator[Row]:
    for name, net, best, _ in problems(data):
        if name not in RACES:
            continue
        target, row = goal(net, best), {"Problem": name}
        lengths = (1000, 10_000) if net.spin else (50, 500)
        times = {
            peer: min(time_for_99(partial(read, n), target) for n in lengths)
            for peer, read in peers(net).items()
        }
        runs = [
            timed(partial(net.minimize, time_limit=5, target=target, random_state=seed))
            for seed in range(100)
        ]
        own = np.quantile(
            [seconds if found.best_energy <= target else np.inf for seconds, found in runs],
            0.99,
            method="inverted_cdf",
        )
        row |= {
            f"{peer} (s)": f"{seconds:.3g}" if seconds < np.inf else "not reached"
            for peer, seconds in times.items()
        }
        yield row | {
            "`minimize` (s)": f"{own:.3g}",
            "Against the fastest": f"{min(times.values()) / own:.1f}",
        }


def searches(data: Path) -> Iterator[Row]:
    for name, net, best, objective in problems(data):
        limit, n_jobs, n_seeds = (60, 2, 1) if name == "G81" else (10, 1, 5)
        search = partial(net.minimize, time_limit=limit, target=goal(net, best), n_jobs=n_jobs)
        runs = [timed(partial(search, random_state=seed)) for seed in range(n_seeds)]
        value = int(np.median([objective(found.best_state.astype(int)) for _, found in runs]))
        yield {
            "Problem": name,
            "Best known": best,
            "Found": value,
            "Short by": f"{1 - value / best:.3%}",
            "Seconds": f"{np.median([seconds for seconds, _ in runs]):.2f}",
        }


def best_known(data: Path) -> Iterator[Row]:
    """The QUBOs that reach their best-known value share one row."""
    times = []
    for row in searches(data):
        if row["Problem"].startswith("bqp") and row["Found"] == row["Best known"]:
            times.append(float(row["Seconds"]))
        else:
            yield row
    if times:
        summary = f"{len(times)} QUBOs of 250 and 500 units", "", "the same", "0.000%"
        yield dict(zip(row, (*summary, f"at most {max(times):.2f}"), strict=True))


if __name__ == "__main__":
    main(annealing=annealing, best_known=best_known)
