"""What biologists read off a Potts model's weights."""

import numpy as np


def contact_scores(couplings: np.ndarray, gap: int | None) -> np.ndarray:
    n_sites, residues = len(couplings), np.arange(couplings.shape[2]) != gap
    norms = np.zeros((n_sites, n_sites))
    for site, blocks in enumerate(couplings):
        blocks = blocks[:site] - blocks[:site].mean(axis=1, keepdims=True)
        blocks -= blocks.mean(axis=2, keepdims=True)
        norms[site, :site] = np.linalg.norm(blocks[:, residues][:, :, residues], axis=(1, 2))
    norms += norms.T
    totals = norms.sum(axis=0)
    # The product of two sites' mean norms, over the mean of all.
    background = np.outer(totals, totals) / (totals.sum() or 1) * n_sites / max(n_sites - 1, 1)
    return (norms - background) * (1 - np.eye(n_sites))


def mutation_effects(fields: np.ndarray, couplings: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    sites = np.arange(len(symbols))
    local = fields + couplings[sites, :, symbols].sum(axis=0, dtype=float)
    return local - local[sites, symbols, None]
