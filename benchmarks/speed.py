"""The speed suite: ratios to peers, and threads."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path

import call_races
import matplotlib.pyplot as plt
import model_races
import numpy as np
import sweep_races
from common import RESULTS, Row, load, main, median_times
from threadpoolctl import threadpool_limits

from skbm import RBM, Network
from skbm._algorithms.partition import rough_log_partition
from skbm._utils.threads import Workers


@cache
def mnist(data: Path) -> tuple[np.ndarray, np.ndarray, RBM]:
    arrays = load(data, "mnist")
    X = np.float32(arrays["X_train"] > 127)
    return X, arrays["y_train"], RBM(500, n_iter=2, random_state=0).fit(X)


def speed(data: Path) -> Iterator[Row]:
    ratios = {}
    for race in chain(sweep_races.races(data), model_races.races(*mnist(data)), call_races.races()):
        *peers, own = median_times(*race.peers.values(), race.ours, rounds=3, enough=8)
        (peer, name), *others = sorted(zip(peers, race.peers, strict=True))
        if "`" not in race.work:
            ratios[f"{race.work} ({name})"] = peer / own
        yield {
            "Work": race.work,
            "Fastest peer": name,
            "Peer (s)": f"{peer:.3g}",
            "skbm (s)": f"{own:.3g}",
            "Ratio": f"{peer / own:.1f}",
            "Other peer": ", ".join(f"{name} {other / own:.1f}" for other, name in others),
            "Quality: skbm, peer": race.quality(),
        }
    figure, ax = plt.subplots(figsize=(9, 4.5), layout="constrained")
    ax.bar_label(ax.barh(list(ratios), list(ratios.values())), fmt="%.1f", padding=2)
    ax.set(xlabel="Times faster than the peer, on one thread")
    ax.invert_yaxis()
    ax.margins(x=0.08, y=0.02)
    figure.savefig(RESULTS / "speed.png", dpi=90)


def threads(data: Path) -> Iterator[Row]:
    X, _, rbm = mnist(data)
    net = Network(sweep_races.networks()["64 x 64 lattice"], spin=True)

    def ais(n_jobs: int) -> float:
        with Workers(n_jobs) as workers:
            return rough_log_partition(rbm._fitted().model, 2000, np.random.default_rng(0), workers)

    for name, call in {
        "64 chains on the lattice": lambda n: (
            net.anneal(n_reads=64, n_sweeps=5000, random_state=0, n_jobs=n).states
        ),
        "AIS, 784 x 500": ais,
        "transform, MNIST": lambda n: rbm.set_params(n_jobs=n).transform(X)[::100],
        "default training, an epoch of MNIST": lambda n: (
            RBM(n_iter=1, random_state=0, n_jobs=n).fit(X).components_
        ),
    }.items():
        one, two = median_times(partial(call, 1), partial(call, 2), rounds=3)
        yield {
            "Work": name,
            "Two threads against one": f"{one / two:.2f}",
            "Same result": np.array_equal(call(1), call(2)),
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        main(speed=speed, threads=threads)
