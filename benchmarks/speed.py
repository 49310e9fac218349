"""The speed suite: ratios to peers, threads, default training, and the kernels' limits."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import chain
from pathlib import Path

import kernel_limits
import matplotlib.pyplot as plt
import model_races
import numpy as np
import sweep_races
from common import RESULTS, Race, Row, cpu_timed, load, main, median_times
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from threadpoolctl import threadpool_limits

from skbm import RBM, Network, RBMClassifier
from skbm._algorithms.partition import rough_log_partition
from skbm._kernels import isa
from skbm._utils.threads import SERIAL, Workers


@cache
def mnist(data: Path) -> tuple[np.ndarray, np.ndarray, RBM]:
    arrays = load(data, "mnist")
    X = np.float32(arrays["X_train"] > 127)
    return X, arrays["y_train"], RBM(500, n_iter=2, random_state=0).fit(X)


def narrowed(name: str, race: Race) -> None:
    fastest = isa.selected
    isa.select(name)
    race.ours()
    isa.select(fastest)


def speed(data: Path) -> Iterator[Row]:
    ratios = {}
    for race in chain(sweep_races.races(data), model_races.races(*mnist(data))):
        others = [partial(narrowed, name, race) for name in ("avx2", "baseline")]
        *peers, avx2, narrow, own = median_times(*race.peers.values(), *others, race.ours, rounds=3)
        peer, name = min(zip(peers, race.peers, strict=True))
        ratios[f"{race.work} ({name})"] = peer / own
        yield {
            "Work": race.work,
            "Fastest peer": name,
            "Peer (s)": f"{peer:.3g}",
            "skbm (s)": f"{own:.3g}",
            "Ratio": f"{peer / own:.1f}",
            "Ratio with AVX2": f"{peer / avx2:.1f}",
            "Ratio at 128 bits": f"{peer / narrow:.1f}",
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


def one_row(data: Path) -> Iterator[Row]:
    """Float64, which is each library's default. A network of the same size predicts."""
    X, y, rbm = mnist(data)
    X, y, row = np.float64(X[:1000]), y[:1000], np.float64(X[-1:])
    theirs = BernoulliRBM(500, n_iter=1).fit(X)
    classifiers = RBMClassifier(500, n_iter=1), MLPClassifier(500, max_iter=1)
    for name, models in {
        "transform": (rbm, theirs),
        "predict": [model.fit(X, y) for model in classifiers],
        "gibbs": (rbm, theirs),
        "score_samples": (rbm, theirs),
    }.items():
        own, peer = median_times(*(partial(getattr(m, name), row) for m in models), rounds=2001)
        yield {
            "Call on one row": f"`{name}`",
            "scikit-learn (µs)": f"{1e6 * peer:.0f}",
            "skbm (µs)": f"{1e6 * own:.0f}",
            "Time, against scikit-learn's": f"{own / peer:.2f}",
        }


def rough_score(rbm: RBM, X: np.ndarray) -> float:
    log_z = rough_log_partition(rbm._fitted().model, 4000, np.random.default_rng(0), SERIAL)
    return float(-rbm.free_energy(X).mean() - log_z)


def catching_up(data: Path) -> Iterator[Row]:
    """BernoulliRBM's best of three rates, against default fits of growing length."""
    plants, X = load(data, "density/plants"), mnist(data)[0]
    for name, train, valid in (
        ("plants", plants["train"], plants["valid"]),
        ("MNIST, 20,000 rows", X[:20_000], X[-2000:]),
    ):
        train, tried = np.float32(train), []
        for rate in 0.1, 0.03, 0.01:
            seconds, theirs = cpu_timed(
                partial(BernoulliRBM(learning_rate=rate, n_iter=3, random_state=0).fit, train)
            )
            tried.append((rough_score(RBM.from_sklearn(theirs), valid), seconds))
        goal, peer = max(tried)
        for n_iter in 1, 2, 4, 8, 16, 32:
            own, ours = cpu_timed(partial(RBM(n_iter=n_iter, random_state=0).fit, train))
            if (score := rough_score(ours, valid)) >= goal:
                break
        whole, default = cpu_timed(partial(RBM(random_state=0).fit, train))
        yield {
            "Data": name,
            "BernoulliRBM's best": f"{goal:.1f} in {peer:.1f} s",
            "RBM passes it": f"{score:.1f} in {own:.2f} s ({n_iter} of its epochs)",
            "Whole default fit": f"{rough_score(default, valid):.1f} in {whole:.0f} s",
        }


def kernels(data: Path) -> Iterator[Row]:
    X, _, rbm = mnist(data)
    return kernel_limits.shares(X, rbm)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(
            speed=speed, threads=threads, one_row=one_row, catching_up=catching_up, kernels=kernels
        )
