"""How near each kernel comes to a limit that BLAS measures in the same run."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from common import Row, timed
from sweep_races import networks

from skbm import RBM, Network
from skbm._kernels import gradient, isa, layout, sums
from skbm._utils.threads import SERIAL

NOISE_OPERATIONS = 30  # the generator, the logit and the comparison
SOFTPLUS_OPERATIONS = 26  # mostly the exponential, in float64


def best_time(call: Callable[[], Any], repeats: int = 1) -> float:
    return (
        min(timed(lambda: [call() is None for _ in range(repeats)])[0] for _ in range(7)) / repeats
    )


def read_rate(n_bytes: int) -> float:
    matrix, out = np.ones((n_bytes // 4096, 1024), np.float32), np.ones(n_bytes // 4096, np.float32)
    vector = np.ones(1024, np.float32)
    return n_bytes / best_time(lambda: np.dot(matrix, vector, out) is None, 500)


def row(kernel: str, working: str, amount: float, seconds: float, limit: float, unit: str) -> Row:
    rate = amount / seconds
    rates = f"{rate / 1e9:.1f} of {limit / 1e9:.1f} G{unit}/s"
    return {
        "Kernel": kernel,
        "Work counted": working,
        "Rate": rates,
        "Share": f"{rate / limit:.0%}",
    }


def integer_shares(
    X: np.ndarray, rbm: RBM, lanes: int, operations: float, level2: float
) -> Iterator[Row]:
    """Anneals and an RBM's long runs round their weights to 16 bits."""
    for name, weights in networks().items():
        net, n = Network(weights, spin=True), weights.shape[0]
        degree, temperature = weights.nnz / n, np.sqrt((weights**2).sum() / n)
        short, long = (
            best_time(partial(net.anneal, [(temperature, count)], n_reads=32))
            for count in (100, 600)
        )
        seconds = (long - short) / (500 * 32 * n)
        if degree < n / 8:
            amount = (2 * degree + 3 + NOISE_OPERATIONS / 16) / (2 * lanes)
            working = f"(2 x {degree:.0f} edges + 5) / {2 * lanes} vector operations an update"
            yield row(f"16-bit lanes, {name}", working, amount, seconds, operations, "op")
        else:
            states = net.run_chains(32, 20, temperature=temperature).states
            flips = np.diff(states, axis=1).astype(bool).mean()
            working = f"{flips:.2f} flips x {2 * n} bytes an update, from level 2"
            yield row(f"16-bit cached fields, {name}", working, flips * 2 * n, seconds, level2, "B")
    model = rbm._fitted().model
    chains = model.population(64, np.random.default_rng(0), np.pad(X[:64], ((0, 0), (0, 500))))
    seconds = best_time(partial(chains.anneal, np.linspace(0.85, 0.86, 101), SERIAL)) / 6400
    visible, hidden = (part.sum() / 64 for part in np.hsplit(chains.states(), [784]))
    working = f"{visible:.0f} + {hidden:.0f} active rows a sweep, from level 2; draws not counted"
    yield row(
        "16-bit row sums, 784 x 500",
        working,
        2 * (512 * visible + 800 * hidden),
        seconds,
        level2,
        "B",
    )


def shares(X: np.ndarray, rbm: RBM) -> Iterator[Row]:
    lanes, square = (
        {"avx512": 16, "avx2": 8, "baseline": 4}[isa.selected],
        np.ones((1024, 1024), np.float32),
    )
    # A matrix product fills the multiply-add pipes, and as many again do simple operations.
    operations = 2 * 1024**3 / lanes / best_time(lambda: square @ square is None)
    level2, level3 = read_rate(2**19), read_rate(2**23)
    for name, weights in networks().items():
        net, n = Network(weights, spin=True), weights.shape[0]
        degree, temperature = weights.nnz / n, np.sqrt((weights**2).sum() / n)
        # Chains, since the work counted is float32's and anneals round to narrow integers.
        run = partial(net.run_chains, 32, 4, temperature=temperature)
        short, long = (best_time(partial(run, burn_in=sweeps)) for sweeps in (300, 3300))
        seconds = (long - short) / (3000 * 32 * n)
        if degree < n / 8:
            working = (
                f"({degree:.0f} edges + {NOISE_OPERATIONS}) / {lanes} vector operations an update"
            )
            yield row(
                f"lanes, {name}",
                working,
                (degree + NOISE_OPERATIONS) / lanes,
                seconds,
                operations,
                "op",
            )
        else:
            flips = (
                np.diff(net.run_chains(32, 20, temperature=temperature).states, axis=1)
                .astype(bool)
                .mean()
            )
            working = f"{flips:.2f} flips x {4 * n} bytes an update, from level 2"
            yield row(f"cached fields, {name}", working, flips * 4 * n, seconds, level2, "B")

    yield from integer_shares(X, rbm, lanes, operations, level2)
    up, rows = rbm._fitted().model.up32, X[:256]
    out, entries = layout.aligned_zeros(256, up.width), sums.nonzeros(rows)
    seconds = best_time(partial(sums.add_rows, up.matrix, up.bias, *entries, out), 20)
    working = f"{rows.sum() / 256:.0f} active rows x {4 * up.width} bytes, from level 2"
    yield row("row sums, 784 x 500", working, rows.sum() * 4 * up.width, seconds, level2, "B")

    fields, scales = layout.aligned_zeros(64, 512, dtype=np.float64), np.ones((64, 10))
    seconds = best_time(lambda: sums.softplus_sums(fields, 512, fields[:10], scales) is None, 20)
    working = f"{SOFTPLUS_OPERATIONS} vector operations for {lanes // 2} terms"
    yield row(
        "softplus sums",
        working,
        640 * 512 * SOFTPLUS_OPERATIONS / (lanes // 2),
        seconds,
        operations,
        "op",
    )

    state = layout.aligned_zeros(4, 784 * 512)
    seconds = best_time(partial(gradient.ascend, *state, True, 0.01, 0, 0), 20)
    yield row(
        "Adam step, 784 x 512",
        "16 bytes read a weight, from level 3",
        state.nbytes,
        seconds,
        level3,
        "B",
    )
