"""Generated QUBOs with penalties, under default settings beside dwave-samplers'."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from common import Row, main
from dwave.samplers import SimulatedAnnealingSampler

from skbm import Network
from skbm.dimod import BoltzmannSampler

# The objective, and the equations A x = b whose squares the penalty multiplies.
Problem = tuple[np.ndarray, np.ndarray, np.ndarray, float]


def knapsack(rng: np.random.Generator) -> Problem:
    sizes = rng.integers(1, 3000, 24)
    slack = 2 ** np.arange(int(sizes.sum() // 2).bit_length())
    values = np.append(rng.integers(1, 100, 24), 0 * slack)
    return -np.diag(values), np.append(sizes, slack)[None], sizes.sum()[None] // 2, 100


def partition(rng: np.random.Generator) -> Problem:
    sizes = rng.integers(1, 30_000, 60)
    return np.zeros((60, 60)), sizes[None], sizes.sum()[None] // 2, 1


def integers(rng: np.random.Generator) -> Problem:
    """Four equations in four unknowns of ten bits."""
    matrix = np.kron(5 * np.eye(4) + rng.integers(-1, 2, (4, 4)), 2 ** np.arange(10))
    return np.zeros((40, 40)), matrix, matrix @ rng.integers(2, size=40), 20


def tour(rng: np.random.Generator) -> Problem:
    points, ones = 1000 * rng.random((12, 2)), np.ones((1, 12))
    distances = np.linalg.norm(points[:, None] - points, axis=2).round()
    once = np.vstack([np.kron(np.eye(12), ones), np.kron(ones, np.eye(12))])
    return np.kron(distances, np.roll(np.eye(12), 1, 1)), once, np.ones(24), distances.max()


def colouring(rng: np.random.Generator) -> Problem:
    edges = np.triu(rng.random((60, 60)) < 0.13, 1)
    return np.kron(edges, np.eye(4)), np.kron(np.eye(60), np.ones((1, 4))), np.ones(60), 2


def trial(make: Callable[[np.random.Generator], Problem], seed: int) -> list[tuple[float, float]]:
    objective, A, b, penalty = make(np.random.default_rng(seed))
    net = Network.from_qubo(objective + penalty * (A.T @ A - np.diag(2 * b @ A)))
    samplers = BoltzmannSampler(), SimulatedAnnealingSampler()
    found = [net.anneal(n_reads=64, random_state=seed).states]
    for sampler in samplers:
        reads = sampler.sample(net.to_bqm(), num_reads=64, seed=seed)
        found.append(reads.record.sample[:, np.argsort(list(reads.variables))])
    found.append(net.minimize(random_state=seed).states[:1])
    return [
        ((x @ A.T == b).all(axis=1).mean(), net.energy(x).min() + penalty * b @ b) for x in found
    ]


def penalties(data: Path) -> Iterator[Row]:
    for make in knapsack, partition, integers, tour, colouring:
        means = np.mean([trial(make, seed) for seed in range(12)], axis=0)
        cells = (f"{share:.0%}, {energy:.1f}" for share, energy in means)
        names = "`anneal`", "`BoltzmannSampler`", "dwave-samplers", "`minimize`"
        yield {"Problem": make.__name__} | dict(zip(names, cells, strict=True))


if __name__ == "__main__":
    main(penalties=penalties)
