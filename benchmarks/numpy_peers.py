"""Float32 NumPy and BLAS versions, for work that has no library to compare with."""

import numpy as np

from skbm import RBM, PatchRBM
from skbm._images import patches as windowing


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


def deep_epoch(
    X: np.ndarray, coefs: list[np.ndarray], biases: list[np.ndarray], size: int, n_sweeps: int
) -> None:
    """SGD for two hidden layers, with ten passes of mean field and persistent block chains."""
    (lower, upper), (a, b, c) = ([np.float32(x) for x in arrays] for arrays in (coefs, biases))
    rng, first = np.random.default_rng(0), np.zeros((size, len(b)), np.float32)
    for rows in np.array_split(X, len(X) // size):
        pull, second_means = rows @ lower + b, 1 / (1 + np.exp(-c))
        for _ in range(10):
            first_means = 1 / (1 + np.exp(-(pull + second_means @ upper.T)))
            second_means = 1 / (1 + np.exp(-(first_means @ upper + c)))
        for _ in range(n_sweeps):
            visible, second = draw(first @ lower.T + a, rng), draw(first @ upper + c, rng)
            first = draw(visible @ lower + second @ upper.T + b, rng)
        lower += 0.005 / size * (rows.T @ first_means - visible.T @ first)
        upper += 0.005 / size * (first_means.T @ second_means - first.T @ second)
        for bias, data, free in (
            (a, rows, visible),
            (b, first_means, first),
            (c, second_means, second),
        ):
            bias += 0.005 * (data.mean(axis=0) - free.mean(axis=0))


def pooled_patches(model: PatchRBM, X: np.ndarray) -> np.ndarray:
    """For grey images in [0, 1], in chunks that suit the cache."""
    (height, width, _), patch = model.image_shape_, model.patch_shape_[:2]
    sides = (
        windowing.windows(side - size + 1, 4, True).toarray()
        for side, size in zip((height, width), patch, strict=True)
    )
    pool, filters, biases = map(
        np.float32, (np.kron(*sides), model.components_.T, model.intercept_hidden_)
    )
    out = []
    for rows in np.array_split(X, len(X) // 8):
        patches = np.lib.stride_tricks.sliding_window_view(
            rows.reshape(-1, height, width), patch, (1, 2)
        )
        fields = patches.reshape(-1, len(filters)) @ -filters
        fields -= biases
        np.exp(fields, out=fields)
        fields += 1
        chances = np.reciprocal(fields, out=fields).reshape(len(rows), -1, len(biases))
        out.append(np.sqrt(pool @ chances).reshape(len(rows), -1))
    return (np.vstack(out) - np.float32(model.mean_)) / np.float32(model.scale_)
