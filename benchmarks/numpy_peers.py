"""Float32 NumPy and BLAS versions, for work that has no library to compare with."""

import numpy as np

from skbm import RBM


def draw(fields: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(fields.shape, np.float32) * (1 + np.exp(-fields)) < 1).astype(np.float32)


def softplus_sums(fields: np.ndarray) -> np.ndarray:
    return (np.maximum(fields, 0) + np.log(1 + np.exp(-abs(fields)))).sum(axis=1)


def rbm_walk(rbm: RBM, visible: np.ndarray, betas: np.ndarray) -> np.ndarray:
    """Block sweeps along the path that skbm anneals on, with AIS weights wherever beta changes."""
    arrays = rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_
    W, a, b, a0, b0 = (np.float32(x) for x in (*arrays, *np.split(rbm._base, [visible.shape[1]])))
    rng, log_weights = np.random.default_rng(0), np.zeros(len(visible))
    for before, beta in zip(betas[:-1].tolist(), betas[1:].tolist(), strict=True):
        fields = visible @ W.T + (b - b0)
        tempered = b0 + beta * fields
        if beta != before:
            log_weights += (beta - before) * (visible @ (a - a0))
            log_weights += softplus_sums(tempered) - softplus_sums(b0 + before * fields)
        visible = draw(beta * (draw(tempered, rng) @ W) + (a0 + beta * (a - a0)), rng)
    return log_weights


def machine_epochs(
    X: np.ndarray, n_hidden: int, n_iter: int, batch_size: int, n_sweeps: int
) -> None:
    """Persistent-chain SGD for a fully connected machine, vectorised over the chains."""
    rng, n_visible = np.random.default_rng(0), X.shape[1]
    n = n_visible + n_hidden
    weights, biases = np.zeros((n, n), np.float32), np.zeros(n, np.float32)
    free = draw(np.zeros((n, batch_size), np.float32), rng)

    def sweep(states: np.ndarray, first: int) -> None:
        for _ in range(n_sweeps):
            limits = rng.logistic(size=states.shape) - biases[:, None]
            for unit in range(first, n):
                states[unit] = weights[unit] @ states > limits[unit]

    for _ in range(n_iter):
        for rows in np.array_split(rng.permutation(X), -(-len(X) // batch_size)):
            clamped = np.vstack([rows.T, draw(np.zeros((n_hidden, len(rows)), np.float32), rng)])
            sweep(clamped, n_visible)
            sweep(free, 0)
            step = 0.02 * (clamped @ clamped.T / len(rows) - free @ free.T / batch_size)
            biases += step.diagonal()
            np.fill_diagonal(step, 0)
            weights += step
