"""Whether default models' samples look like their rows, and their graphs like the true ones."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, cpu_timed, load, main
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.neural_network import MLPClassifier

from skbm import RBM, BoltzmannMachine, Network

SEEDS = range(5)


def watched(call: Callable[[], Any]) -> tuple[Any, bool]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return call(), bool(caught)


def draws(model: Any, X: np.ndarray, count: int) -> tuple[np.ndarray, float, bool]:
    """Samples, the seconds of the fit, and whether anything warned."""
    (seconds, _), early = watched(partial(cpu_timed, partial(model.fit, X)))
    samples, late = watched(partial(model.sample, count))
    return samples, seconds, early or late


def sampled_digits(data: Path) -> Iterator[Row]:
    """A perceptron names the samples. Exact ones would have a total variation of about 0.05."""
    mnist = load(data, "mnist")
    X, y = mnist["X_train"], mnist["y_train"]
    judge = MLPClassifier(max_iter=8, random_state=0)
    watched(partial(judge.fit, np.float32(X > 127), y))
    for n_rows, seeds in (3000, SEEDS), (60_000, SEEDS[:2]):
        for objective in "likelihood", "features":
            found = []
            for seed in seeds:
                samples, seconds, warned = draws(
                    RBM(objective=objective, random_state=seed), X[:n_rows], 500
                )
                shares = np.bincount(judge.predict(np.float32(samples > 127)), minlength=10) / 500
                variation = abs(shares - np.bincount(y[:n_rows]) / n_rows).sum() / 2
                ink = (samples > 127).mean() / (X[:n_rows] > 127).mean() - 1
                found.append((variation, abs(ink), warned, seconds))
            variations, inks, warned, seconds = np.transpose(found)
            yield {
                "Rows": f"{n_rows:,}",
                "Objective": objective,
                "Total variation of the digits' shares, by seed": ", ".join(
                    f"{v:.2f}" for v in variations
                ),
                "Worst error of the ink": f"{inks.max():.0%}",
                "Warned": int(warned.sum()),
                "Fit (CPU s)": f"{seconds.mean():.0f}",
            }


def lattice(side: int) -> np.ndarray:
    ring = np.roll(np.eye(side), 1, 0) + np.roll(np.eye(side), -1, 0)
    return np.kron(ring, np.eye(side)) + np.kron(np.eye(side), ring)


def magnet(side: int, beta: float, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """From all up, which leaves no stripes, and then with a random sign."""
    network, up = Network(beta * lattice(side), spin=True), np.ones(side**2)
    spins = network.run_chains(n_rows, 4, burn_in=2000, initial=up, random_state=rng).states[:, -1]
    return spins * rng.choice([-1.0, 1.0], (n_rows, 1))


def sampled_magnets(data: Path) -> Iterator[Row]:
    for side, beta in product((8, 12, 16), (0.3, 0.42, 0.5)):
        rows, edges = magnet(side, beta, 3000, np.random.default_rng(0)), lattice(side)
        found = []
        for seed in SEEDS[:3]:
            samples, _, warned = draws(BoltzmannMachine(random_state=seed), rows, 2000)
            ours, theirs = (
                np.array([(s @ edges * s).mean(), abs(s.mean(1)).mean()]) for s in (samples, rows)
            )
            signs = abs((samples.mean(1) > 0).mean() - (rows.mean(1) > 0).mean())
            found.append([*abs(ours / theirs - 1), signs, warned])
        worst = np.max(found, axis=0)
        yield {
            "Side": side,
            "β": beta,
            "Energy": f"{worst[0]:.1%}",
            "Absolute magnetisation": f"{worst[1]:.1%}",
            "Share of each sign": f"{worst[2]:.2f}",
            "Warned": int(np.sum(found, axis=0)[3]),
        }


def nodewise_lasso(X: np.ndarray) -> np.ndarray:
    """With the extended information criterion at gamma = 0.25, and edges that both ends choose."""
    n, chosen = len(X), np.zeros((X.shape[1],) * 2, bool)
    for unit, y in enumerate(X.T):
        others, best = np.delete(X, unit, axis=1), np.inf
        others = (others - others.mean(axis=0)) / others.std(axis=0)
        for alpha in np.geomspace(0.3, 0.015, 14) * y.std():
            model = LogisticRegression(
                C=1 / (n * alpha), l1_ratio=1, solver="liblinear", intercept_scaling=20
            ).fit(others, y)
            criterion = 2 * np.logaddexp(0, (1 - 2 * y) * model.decision_function(others)).sum()
            criterion += np.count_nonzero(model.coef_) * (np.log(n) + 0.5 * np.log(others.shape[1]))
            if criterion < best:
                best, chosen[unit] = criterion, np.insert(model.coef_[0] != 0, unit, False)
    return chosen & chosen.T


def recovered_graphs(data: Path) -> Iterator[Row]:
    """25 units and 4,000 rows, with the biases set so that each unit is on at about that rate."""
    upper = np.triu_indices(25, 1)
    for name in "chain", "lattice", "random":
        for rate in 0.05, 0.5:
            found = []
            for rng in map(np.random.default_rng, SEEDS):
                shapes = {
                    "chain": np.eye(25, k=1),
                    "lattice": lattice(5),
                    "random": rng.random((25, 25)) < 0.1,
                }
                weights = np.triu(shapes[name], 1) * rng.uniform(0.8, 1.5, (25, 25))
                weights += weights.T
                biases = np.log(rate / (1 - rate)) - rate * weights.sum(axis=1)
                X = Network(weights, biases).sample(4000, random_state=rng) * 1.0
                model = BoltzmannMachine(0, solver="pseudolikelihood", l1_ratio=1.0, random_state=0)
                ours, truth = model.fit(X).network_.weights[upper], weights[upper]
                both = (ours != 0) & (truth != 0)
                scores = (
                    f1_score(truth != 0, edges) for edges in (ours != 0, nodewise_lasso(X)[upper])
                )
                found.append([*scores, (ours[both] / truth[both]).mean() - 1])
            means = np.mean(found, axis=0)
            yield {
                "Graph": name,
                "Units on": f"{rate:.0%}",
                "F1": f"{means[0]:.3f}",
                "F1 of nodewise lasso": f"{means[1]:.3f}",
                "Seeds behind it": sum(each[0] < each[1] for each in found),
                "Bias of the weights": f"{means[2]:+.1%}",
            }


if __name__ == "__main__":
    main(
        sampled_digits=sampled_digits,
        sampled_magnets=sampled_magnets,
        recovered_graphs=recovered_graphs,
    )
