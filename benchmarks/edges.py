"""What BoltzmannMachine's direct edges keep of the rows, how sure they are, and what they cost."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from common import Row, cpu_timed, load, main
from threadpoolctl import threadpool_limits

from skbm import RBM, BoltzmannMachine

MODELS = RBM, BoltzmannMachine
N_COLUMNS, N_REPEATS = 12, 10


def linked_sites(data: Path) -> Iterator[Row]:
    """The genomes' 40 strongest covariances, in 4,000 samples."""
    rows = load(data, "science/genomes")["train"]
    pairs = np.triu_indices(rows.shape[1], 1)
    wanted = np.cov(rows.T)[pairs]
    strongest = np.argsort(-abs(wanted))[:40]
    for model in MODELS:
        drawn = (model(random_state=seed).fit(rows).sample(4000) for seed in range(3))
        shares = [np.mean(np.cov(each.T)[pairs][strongest] / wanted[strongest]) for each in drawn]
        yield {
            "Model": f"`{model.__name__}()`",
            "Their size in samples, by seed": ", ".join(f"{share:.0%}" for share in shares),
        }


def simulate(
    weights: np.ndarray, n_values: int, n_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """By 100 Gibbs sweeps of each row, with the energy -x'Wx / 2 + 0.35 x'x of centred values."""
    values = np.arange(n_values) - (n_values - 1) / 2
    rows = rng.choice(values, (n_rows, len(weights)))
    for _, column in product(range(100), range(len(weights))):
        fields = np.outer(rows @ weights[column], values) - 0.35 * values**2
        rows[:, column] = values[(fields + rng.gumbel(size=fields.shape)).argmax(axis=1)]
    return rows


def edge_intervals(data: Path) -> Iterator[Row]:
    """A quarter of the pairs have an edge. A true ordinal edge is that of standardised values."""
    rng, pairs = np.random.default_rng(1), np.triu_indices(N_COLUMNS, 1)
    shape = N_COLUMNS, N_COLUMNS
    upper = np.triu(rng.random(shape) < 0.25, 1) * rng.uniform(0.4, 1.2, shape)
    upper *= rng.choice([1, 1, -1], shape)
    for n_values, n_rows, solver in product((2, 5), (400, 2000), ("auto", "pseudolikelihood")):
        weights = truth = (upper + upper.T) / (1 if n_values == 2 else 4)
        if n_values > 2:
            spreads = simulate(weights, n_values, 20_000, rng).std(axis=0)
            truth = weights * np.outer(spreads, spreads)
        errors = []
        for seed in range(N_REPEATS):
            X = simulate(weights, n_values, n_rows, rng)
            found = BoltzmannMachine(0, solver=solver, random_state=seed).fit(X).interactions(X)
            errors.append((found.weights - truth)[pairs] / found.stderr[pairs])
        covered = np.abs(errors) < 1.96
        yield {
            "Values": n_values,
            "Rows": f"{n_rows:,}",
            "Solver": solver,
            "Coverage: all pairs": f"{covered.mean():.1%}",
            "True edges": f"{covered[:, truth[pairs] != 0].mean():.1%}",
        }


def edge_times(data: Path) -> Iterator[Row]:
    mnist = load(data, "mnist")["X_train"][:3000] > 127
    genomes = load(data, "science/genomes")["train"]
    rng = np.random.default_rng(0)
    copied = rng.random((2000, 1000)) < 0.6
    sources = np.maximum.accumulate(np.where(copied, 0, np.arange(1000)), axis=1)
    chain = np.take_along_axis(rng.random(copied.shape) < 0.3, sources, axis=1)
    for name, X in ("genomes", genomes), ("MNIST", mnist), ("a Markov chain", chain):
        theirs, ours = (cpu_timed(partial(model(random_state=0).fit, X)) for model in MODELS)
        yield {
            "Bits": f"{name}, {X.shape[0]:,} by {X.shape[1]:,}",
            "Edges": f"{(ours[1].couplings_ != 0).sum() // 2:,}",
            "CPU s": f"{ours[0]:.1f}",
            "Over `RBM()`'s": f"{ours[0] / theirs[0]:.2f}",
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        main(linked_sites=linked_sites, edge_intervals=edge_intervals, edge_times=edge_times)
