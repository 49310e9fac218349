"""What biologists read off a Potts model's weights.

A contact score is the Frobenius norm of J_ij in the zero-sum gauge, without the gap, less the
average product correction (Ekeberg and others 2013; Dunn and others 2008). A mutation's effect is
E(sequence) - E(mutant) (Hopf and others 2017).
"""

import numpy as np

from skbm._models.potts.pair_list import PairList

Couplings = np.ndarray | PairList  # the first is by (site, site, state, state)


def _norms(blocks: np.ndarray, gap: int | None) -> np.ndarray:
    residues = np.arange(blocks.shape[2]) != gap
    blocks = blocks - blocks.mean(axis=1, keepdims=True)
    blocks -= blocks.mean(axis=2, keepdims=True)
    return np.linalg.norm(blocks[:, residues][:, :, residues], axis=(1, 2))


def contact_scores(couplings: Couplings, gap: int | None) -> np.ndarray:
    """The corrected norm of each pair of sites. A pair that is not coupled scores 0."""
    if isinstance(couplings, PairList):
        norms, coupled = np.zeros((2, *(couplings.tiles.n_sites,) * 2))
        for part in couplings.parts:
            norms[tuple(couplings.pairs[part].T)] = _norms(couplings.cells[part], gap)
        coupled[tuple(couplings.pairs.T)] = 1
    else:
        norms = np.zeros(couplings.shape[:2])
        coupled = np.tri(len(couplings), k=-1)
        for site, blocks in enumerate(couplings):
            norms[site, :site] = _norms(blocks[:site], gap)
    norms = norms + norms.T
    coupled = coupled + coupled.T
    # The product of two sites' mean norms, over the mean of all.
    means = norms.sum(axis=0) / coupled.sum(axis=0).clip(1)
    return (norms - np.outer(means, means) * coupled.sum() / (norms.sum() or 1)) * coupled


def mutation_effects(fields: np.ndarray, couplings: Couplings, symbols: np.ndarray) -> np.ndarray:
    sites = np.arange(len(symbols))
    if isinstance(couplings, PairList):
        local = fields + couplings.pulls(np.eye(fields.shape[1])[symbols][None]).reshape(
            fields.shape
        )
    else:
        local = fields + couplings[sites, :, symbols].sum(axis=0, dtype=float)
    return local - local[sites, symbols, None]
