"""Time and memory at 1 and 10 times the size, and how soon a call stops or refuses."""

import contextlib
import signal
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import Row, cpu_timed, load, main, random_graph
from scipy import sparse
from sklearn.datasets import load_digits

from skbm import RBM, BoltzmannClassifier, BoltzmannMachine, Network, PottsMachine, RBMClassifier


def measured(work: str, size: int, call: Callable[[], Any]) -> Row:
    """The peak counts what the call allocates, and not the data that it is given."""
    tracemalloc.start()
    seconds = cpu_timed(call)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "Work": work,
        "Size": f"{size:,}",
        "CPU s": f"{seconds:.1f}",
        "Peak (MB)": round(peak / 1e6),
    }


def scale(data: Path) -> Iterator[Row]:
    rng, pixels = np.random.default_rng(0), load(data, "mnist")["X_train"]
    for n in 100_000, 1_000_000:
        weights = random_graph(n, 4 * n, rng)
        yield measured(
            "Units, with 4 edges each: build, and anneal 32 reads for 100 sweeps",
            n,
            lambda w=weights: Network(w, spin=True).anneal(n_sweeps=100),
        )
    for n in 100, 1000:
        X = rng.integers(4, size=(2000, n))
        model = RBM(64, visible="categorical", n_iter=1, n_sweeps=1).fit(X)
        call = partial(model.pseudo_log_likelihood, X)
        yield measured("Categorical columns: pseudo_log_likelihood of 2,000 rows", n, call)
    with tempfile.TemporaryDirectory() as folder:
        for copies in 1, 10:
            np.save(path := Path(folder) / f"{copies}.npy", np.tile(pixels, (copies, 1)))
            X = np.load(path, mmap_mode="r")
            yield measured(
                "Rows of a uint8 memmap, 784 wide: an epoch of RBM(64)",
                len(X),
                lambda X=X: RBM(64, n_iter=1, n_sweeps=1).fit(X),
            )
    for n in 10_000, 100_000:
        X = sparse.random_array((n, 20_000), density=0.001, format="csr", rng=rng) > 0
        yield measured(
            "Sparse rows, 20,000 wide at 0.1%: an epoch of RBM(32), and transform",
            n,
            lambda X=X: RBM(32, n_iter=1, n_sweeps=1).fit_transform(X),
        )
    for n in 5000, 50_000:
        X, mask = (
            sparse.random_array((1000, n), density=0.01, format="csr", rng=rng) > 0,
            random_graph(n, 4 * n, rng),
        )
        yield measured(
            "Units, with 4 edges each: an epoch of BoltzmannMachine on 1,000 rows",
            n,
            lambda X=X, mask=mask: BoltzmannMachine(0, connectivity=mask, n_iter=1).fit(X),
        )


def budgets(data: Path) -> Iterator[Row]:
    """Default calls, whose length should follow the work."""
    rng, mnist, (X, y) = np.random.default_rng(0), load(data, "mnist"), load_digits(return_X_y=True)
    bits, wide, rbm = X > 8, rng.random((50, 20_000)) < 0.3, RBM(random_state=0)
    holed = np.where(rng.random((300, 64)) < 0.2, np.nan, bits[:300])
    classifier = BoltzmannClassifier(random_state=0)
    for name, call in {
        "RBM on digits, cut into bits": partial(rbm.fit, bits),
        "its first score": partial(rbm.score, bits),
        "RBM on 2 rows": partial(rbm.fit, bits[:2]),
        "RBM on 20 rows": partial(rbm.fit, bits[:20]),
        "RBM on constant columns": partial(rbm.fit, np.ones(X.shape)),
        "BoltzmannClassifier on digits": partial(classifier.fit, X, y),
        "BoltzmannClassifier on 20 rows": partial(classifier.fit, bits[:20], y[:20] % 2),
        "RBM on 300 rows with gaps": partial(rbm.fit, holed),
        "the same, with early stopping": partial(
            RBM(early_stopping=True, random_state=0).fit, holed
        ),
        "RBM on 50 x 20,000": partial(rbm.fit, wide),
        "RBM on all of MNIST": partial(rbm.fit, mnist["X_train"]),
        "that model's first score": partial(rbm.score, mnist["X_test"]),
    }.items():
        yield {"Call": name, "CPU s": f"{cpu_timed(call)[0]:.2f}"}


def wait_after_ctrl_c(call: Callable[[], Any]) -> float:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    # A real signal, since a simulated one does not wake a thread that waits for its workers.
    press = partial(signal.pthread_kill, threading.get_ident(), signal.SIGINT)
    waits = []
    for delay in 0.3, 0.7, 1.1:
        timer, start = threading.Timer(delay, press), time.perf_counter()
        with contextlib.suppress(KeyboardInterrupt):
            timer.start()
            while True:
                call()
        waits.append(time.perf_counter() - start - delay)
    return max(waits)


def stopping(data: Path) -> Iterator[Row]:
    mnist = load(data, "mnist")
    X, y = mnist["X_train"], mnist["y_train"]
    holed = np.where(np.arange(784) < 392, X[:2000], np.nan)
    net = Network(random_graph(100_000, 400_000, np.random.default_rng(0)), spin=True)
    rbm, joint = (
        RBM(500, n_iter=1, n_jobs=2).fit(X[:5000]),
        RBMClassifier(n_iter=1, n_jobs=2).fit(X[:5000], y[:5000]),
    )
    for name, call in {
        "anneal": lambda: net.anneal(n_reads=64, n_jobs=2),
        "run_chains with tempering": lambda: net.run_chains(64, 100, method="tempering", n_jobs=2),
        "RBM.fit": lambda: RBM(500, n_jobs=2).fit(X),
        "BoltzmannMachine.fit": lambda: BoltzmannMachine(100, n_jobs=2).fit(X),
        "BoltzmannClassifier.fit": lambda: BoltzmannClassifier(n_jobs=2).fit(X, y),
        "PottsMachine.fit": lambda: PottsMachine(n_jobs=2, reweight=None).fit(X[:, 300:450] // 13),
        "AIS": rbm.log_partition,
        "sample": lambda: rbm.sample(10_000),
        "complete": lambda: rbm.complete(holed, method="map"),
        "predict with gaps": lambda: joint.predict(holed),
    }.items():
        yield {"Call": f"Ctrl-C in {name}", "Seconds": f"{wait_after_ctrl_c(call):.2f}"}
    wide = sparse.eye_array(1000, 10**6, format="csr")
    for name, call in {
        "enumerating 100,000 units": net.enumerate,
        "10^12 samples": lambda: rbm.sample(10**12),
        "a dense machine over 10^6 columns": lambda: BoltzmannMachine().fit(wide),
    }.items():
        start = time.perf_counter()
        try:
            call()
        except ValueError:
            yield {"Call": f"Refusing {name}", "Seconds": f"{time.perf_counter() - start:.2f}"}


if __name__ == "__main__":
    main(scale=scale, budgets=budgets, stopping=stopping)
