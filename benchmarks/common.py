"""Data, timing and reporting for the benchmarks. Each one rewrites its table in doc/results."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cpuinfo import get_cpu_info
from scipy import sparse
from sklearn.base import clone

from skbm._kernels import isa

RESULTS = Path(__file__).parents[1] / "doc" / "results"
Row = dict[str, Any]


class Race(NamedTuple):
    """The same work, done by skbm and by its peers."""

    work: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    quality: Callable[[], str] = str  # asked after the calls have run


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def cpu_timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """Processor seconds over all threads: the wait on one quiet core."""
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def median_times(*calls: Callable[[], Any], rounds: int = 5, enough: float = np.inf) -> list[float]:
    """The calls take turns, so that a noisy spell slows them all, for up to ``enough`` seconds."""
    times: list[list[float]] = []
    while len(times) < rounds and np.sum(times) < enough:
        times.append([timed(call)[0] for call in calls])
    return [statistics.median(column) for column in zip(*times, strict=True)]


def describe(model: Any) -> str:
    """Its repr on one line, without the seed."""
    parts = model.steps if hasattr(model, "steps") else [("", model)]
    texts = (repr(clone(part).set_params(random_state=None)) for _, part in parts)
    return " + ".join(f"`{' '.join(text.split())}`" for text in texts)


def load(data: Path, name: str) -> dict[str, np.ndarray]:
    return dict(np.load(data / f"{name}.npz"))


def stochastic_mnist(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """Training pixels as probabilities, and test pixels drawn once from theirs."""
    mnist = load(data, "mnist")
    test = np.random.default_rng(0).random(mnist["X_test"].shape) < mnist["X_test"] / 255
    return mnist["X_train"] / np.float32(255), test


def symmetric(first: np.ndarray, second: np.ndarray, values: np.ndarray, n: int) -> Any:
    half = sparse.csr_array((values, (first, second)), shape=(n, n))
    return half + half.T


def read_entries(path: Path) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    first, second, values = np.loadtxt(path, skiprows=1, dtype=int).T
    return int(path.read_text().split()[0]), first - 1, second - 1, values


def max_cut(data: Path, name: str) -> Any:
    """The couplings of spins whose lowest energy is the largest cut."""
    n, first, second, values = read_entries(data / "gset" / f"{name}.txt")
    return -symmetric(first, second, values, n)


def lattice(side: int, rng: np.random.Generator) -> Any:
    units = np.arange(side**2).reshape(side, side)
    others = np.concatenate([np.roll(units, 1, axis).ravel() for axis in (0, 1)])
    return symmetric(np.tile(units.ravel(), 2), others, rng.normal(size=len(others)), side**2)


def random_graph(n: int, n_edges: int, rng: np.random.Generator) -> Any:
    """Max-cut couplings: -1 on each edge."""
    first = rng.integers(n, size=n_edges)
    second = (first + rng.integers(1, n, size=n_edges)) % n
    return -symmetric(first, second, np.ones(n_edges), n).sign()


def dense_glass(n: int, rng: np.random.Generator) -> Any:
    first, second = np.triu_indices(n, 1)
    return symmetric(first, second, rng.normal(0, n**-0.5, len(first)), n)


def main(**tables: Callable[[Path], Any]) -> None:
    """Runs the tables named on the command line, or all. Each yields its rows."""
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="*", help=f"any of: {', '.join(tables)}")
    parser.add_argument("--data", type=Path, required=True, help="see doc/results.md")
    arguments = parser.parse_args()
    for name in arguments.tables or tables:
        rows = []
        for row in tables[name](arguments.data):
            print(row, flush=True)
            rows.append(row)
        lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
        table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
        machine = f"{get_cpu_info()['brand_raw']}, {os.cpu_count()} cores, {isa.selected}"
        command = f"python benchmarks/{parser.prog} {name} --data DIR"
        (RESULTS / f"{name}.md").write_text(f"{table}\n`{command}` ({machine})\n")
