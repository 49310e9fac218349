"""PyTorch versions for the CPU: float32, in place where it can be, and with no autograd."""

import numpy as np
import torch
from torch.nn.functional import softplus

from skbm import RBM

torch.set_num_threads(1)


def draw(fields: torch.Tensor) -> torch.Tensor:
    return torch.rand_like(fields).lt_(fields.sigmoid_())  # faster than torch.bernoulli


@torch.inference_mode()
def pcd_epochs(X: np.ndarray, n_hidden: int, rate: float, batch_size: int, n_iter: int) -> None:
    weights = 0.01 * torch.randn(X.shape[1], n_hidden)
    a, b, hidden = torch.zeros(X.shape[1]), torch.zeros(n_hidden), torch.zeros(batch_size, n_hidden)
    signs = rate / batch_size * torch.cat([torch.ones(batch_size), -torch.ones(batch_size)])
    for rows in n_iter * torch.from_numpy(X).split(batch_size):
        visible = torch.cat([rows, draw(torch.addmm(a, hidden, weights.T))])
        means = torch.addmm(b, visible, weights).sigmoid_()
        hidden = torch.rand_like(hidden).lt_(means[batch_size:])
        weights.addmm_(visible.T, means * signs[:, None])
        a.addmv_(visible.T, signs)
        b.addmv_(means.T, signs)


@torch.inference_mode()
def rbm_walk(rbm: RBM, start: np.ndarray, betas: np.ndarray) -> torch.Tensor:
    """As in ``numpy_peers``."""
    arrays = rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_
    arrays += (*np.split(rbm._base, [start.shape[1]]), start)
    W, a, b, a0, b0, visible = (torch.tensor(x, dtype=torch.float32) for x in arrays)
    log_weights = torch.zeros(len(visible))
    for before, beta in zip(betas[:-1].tolist(), betas[1:].tolist(), strict=True):
        fields = torch.addmm(b - b0, visible, W.T)
        tempered = torch.add(b0, fields, alpha=beta)
        if beta != before:
            log_weights.addmv_(visible, a - a0, alpha=beta - before)
            log_weights += (softplus(tempered) - softplus(b0 + before * fields)).sum(dim=1)
        visible = draw(torch.addmm(a0 + beta * (a - a0), draw(tempered), W, alpha=beta))
    return log_weights
