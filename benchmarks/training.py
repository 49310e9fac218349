"""Training against its peers: whole public calls, one thread, equal work."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import Row, load, main, median_times
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

from skbm import RBM


def compare_pcd(train: np.ndarray, test: np.ndarray, batch_size: int) -> Row:
    shared = {"learning_rate": 0.02, "batch_size": batch_size, "n_iter": 1, "random_state": 0}
    theirs, ours = BernoulliRBM(512, **shared), RBM(512, n_sweeps=1, **shared)
    peer, own = median_times(lambda: theirs.fit(train), lambda: ours.fit(train), rounds=3)
    return {
        "Batch": batch_size,
        "BernoulliRBM (us/row)": f"{1e6 * peer / len(train):.0f}",
        "skbm (us/row)": f"{1e6 * own / len(train):.1f}",
        "Ratio": f"{peer / own:.1f}",
        "Test log-likelihood, BernoulliRBM": f"{RBM.from_sklearn(theirs).score(test):.0f}",
        "Test log-likelihood, skbm": f"{ours.score(test):.0f}",
    }


def pcd(data: Path) -> Iterator[Row]:
    mnist = load(data, "mnist")
    train, test = ((mnist[part] > 127).astype(np.float32) for part in ("X_train", "X_test"))
    for batch_size in 10, 100:
        yield compare_pcd(train, test, batch_size)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(pcd=pcd)
