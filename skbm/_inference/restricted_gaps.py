"""Summing over many gaps in a restricted machine."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp, softmax

from skbm._inference.affine import Affine
from skbm._inference.exact import all_states
from skbm._inference.machine import Marginals
from skbm._kernels import layout, walks

if TYPE_CHECKING:
    from skbm._inference.restricted import RestrictedMachine

MAX_LISTED_HIDDEN = 10
N_CHAINS, N_ANNEALED, N_AVERAGED = 16, 40, 60


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return Affine(right, np.zeros(right.shape[1])).fields(left)[:, : right.shape[1]]


def by_listing_hidden(machine: "RestrictedMachine", rows: np.ndarray) -> Marginals:
    """Exact: given the hidden units, the gaps are independent."""
    layer, hidden = machine.layer, all_states(machine.n_hidden).astype(float)
    fields = machine.down.fields(hidden)[:, : layer.n_units]
    terms = _product(np.nan_to_num(rows), fields.T) + (hidden * machine.hidden_bias).sum(axis=1)
    terms += _product(layer.gaps(rows), layer.cumulant(fields).T)
    chances = softmax(terms, axis=1)
    return Marginals(
        logsumexp(terms, axis=1) - layer.energy(rows),
        _product(chances, layer.mean(fields)),
        _product(chances, hidden),
    )


def by_annealing(machine: "RestrictedMachine", rows: np.ndarray) -> Marginals:
    """A short AIS run for each row, with fixed random numbers, whose chains go on to average.

    It starts from independent gaps at their base rates, and from hidden units that already see
    the known cells, so that the walk has only the gaps' own effect to cover.
    """
    layers, base, rng = machine.layers, machine.visible_base, np.random.default_rng(0)
    layer, gaps = machine.base_layer, np.isnan(rows)
    hidden_base = machine.up.fields(np.where(gaps, layer.mean(base), rows))[:, : machine.n_hidden]
    log_z_base = (
        layer.log_densities(rows, base)
        + layer.cumulant(base).sum()
        + np.logaddexp(0, hidden_base).sum(axis=1)
    )
    n, widths = len(rows), (layers.visible_width, layers.hidden_width)
    log_weights = np.zeros((n, N_CHAINS))
    visible, hidden = (layout.aligned_zeros(n, N_CHAINS, width) for width in widths)
    walks.marginalise(
        layers,
        layout.padded(rows, n, widths[0]),
        layout.padded(hidden_base, n, widths[1]),
        layout.padded(layer.draw(np.tile(base, (N_CHAINS, 1)), rng), N_CHAINS, widths[0]),
        layout.new_streams(rng, N_CHAINS),
        np.linspace(0, 1, N_ANNEALED + 1, dtype=np.float32),
        N_AVERAGED,
        log_weights,
        visible,
        hidden,
    )
    return Marginals(
        log_z_base + logsumexp(log_weights, axis=1) - np.log(N_CHAINS),
        visible.mean(axis=1)[:, : layer.n_units] / N_AVERAGED,
        hidden.mean(axis=1)[:, : machine.n_hidden] / N_AVERAGED,
    )
