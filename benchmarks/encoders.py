"""The encoders of Ackley, Hinton and Sejnowski (1985).

As in the paper, the clamped patterns are noisy, and a run that has not found a code trains on, up
to a limit. Between rounds, strong weight decay melts the code that failed. Solved means that each
pattern has its own hidden code and is completed rightly.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import Row, main
from sklearn.exceptions import ConvergenceWarning

from skbm import BoltzmannMachine

MOST_ROUNDS = 20


def train(n: int, n_hidden: int, seed: int) -> tuple[int, float, bool]:
    """The rounds used, the share of patterns completed from either end, and success."""
    groups = np.repeat([0, 1, 2], [n, n, n_hidden])
    mask = (groups[:, None] == groups) ^ ((groups[:, None] == 2) | (groups == 2))
    patterns = np.tile(np.eye(n), 2)
    machine = BoltzmannMachine(
        n_hidden,
        connectivity=mask,
        solver="anneal",
        binarize=None,
        learning_rate=3.2 / n if n > 8 else 0.4,
        batch_size=n // 2,
        n_chains=32,
        warm_start=True,
        random_state=seed,
    )
    noisy = np.where(patterns, 0.9, 0.08 / n)
    cues = np.vstack([np.where(groups[: 2 * n] == side, patterns, np.nan) for side in (0, 1)])
    for rounds in range(1, MOST_ROUNDS + 1):  # noqa: B007
        machine.set_params(alpha=0, n_iter=500).fit(noisy)
        chances = machine.complete_proba(cues)[np.isnan(cues)].reshape(2 * n, n)
        completed = (chances.argmax(axis=1) == np.arange(2 * n) % n).mean()
        solved = completed == 1 and len(np.unique(machine.transform(patterns) > 0.5, axis=0)) == n
        if solved:
            break
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine.set_params(alpha=0.1, n_iter=50).fit(noisy)
    return rounds, completed, solved


def encoders(_: Path) -> Iterator[Row]:
    for n, n_hidden, n_seeds in (4, 2, 20), (8, 3, 20), (40, 10, 5):
        rounds, completed, solved = zip(
            *(train(n, n_hidden, seed) for seed in range(n_seeds)), strict=True
        )
        yield {
            "Encoder": f"{n}-{n_hidden}-{n}",
            "Solved": f"{sum(solved)} of {n_seeds}",
            "In the first round": rounds.count(1),
            "Median rounds of 1,000 updates": f"{np.median(rounds):g}",
            "Patterns completed": f"{np.mean(completed):.1%}",
        }


if __name__ == "__main__":
    main(encoders=encoders)
