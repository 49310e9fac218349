"""Time and memory at 1 and 10 times the size."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import Row, cpu_timed, load, main, random_graph
from scipy import sparse

from skbm import RBM, BoltzmannMachine, Network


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


def raw_frame(
    rng: np.random.Generator, rows: int = 10_000, columns: int = 10, labels: int = 90
) -> pd.DataFrame:
    numbers = np.where(rng.random((rows, columns)) < 0.1, np.nan, rng.normal(size=(rows, columns)))
    return (
        pd.DataFrame(numbers)
        .add_prefix("x")
        .assign(
            town=[f"town {k}" for k in rng.integers(labels, size=rows)],
            time=np.datetime64("2020-01-01T00:00:00")
            + rng.integers(10**8, size=rows).astype("m8[s]"),
        )
    )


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
    for n in 100_000, 1_000_000:
        X = sparse.random_array((n, 5000), density=0.002, format="csr", dtype="f4", rng=rng)
        yield measured(
            "Sparse rows of 5,000 words at 0.2%: the features of RBM(32)",
            n,
            lambda X=X: RBM(32).fit_transform(X),
        )
    for name, size in ("rows", 10_000), ("columns", 10), ("labels", 90):
        for n in size, 10 * size:
            X = raw_frame(rng, **{name: n})
            yield measured(
                f"{name.capitalize()} of a frame with text, times and blanks: RBM() features",
                n,
                lambda X=X: RBM(objective="features").fit_transform(X),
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


if __name__ == "__main__":
    main(scale=scale)
