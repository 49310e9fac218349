"""The exact log Z of a restricted machine, by listing the states of its smaller side."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from skbm._inference.exact import StateSum, is_affordable
from skbm._inference.gaps import count_fillings, list_fillings
from skbm._utils.threads import Workers, per_task, slices

if TYPE_CHECKING:
    from skbm._inference.restricted import RestrictedMachine

_MAX_MIXED_TERMS = 2**28  # listed states times units, which NumPy sums


def binary_log_partition(machine: "RestrictedMachine", workers: Workers) -> float | None:
    rows, listed, summed = machine.weights, machine.visible_bias, machine.hidden_bias
    if len(summed) < len(listed):
        rows, listed, summed = rows.T, summed, listed
    n_listed = len(listed)
    if not is_affordable(n_listed, n_listed + len(summed)):
        return None
    states = StateSum(np.hstack([np.zeros((n_listed, n_listed)), rows]), np.arange(n_listed))
    return states.log_total(np.concatenate([listed, summed]), workers)


def mixed_log_partition(machine: "RestrictedMachine", workers: Workers) -> float | None:
    layer, n_hidden = machine.layer, machine.n_hidden
    blank, n_units = np.full((1, layer.n_units), np.nan), layer.n_units + n_hidden
    if int(count_fillings(layer, blank)[0]) * n_units <= _MAX_MIXED_TERMS / 16:
        return float(logsumexp(machine.log_weights(list_fillings(layer, blank))))
    if 2**n_hidden * n_units > _MAX_MIXED_TERMS:
        return None

    def total(states: slice) -> float:
        hidden = np.arange(states.start, states.stop)[:, None] >> np.arange(n_hidden) & 1
        fields = machine.down.fields(hidden)[:, : layer.n_units]
        return logsumexp(layer.cumulant(fields).sum(1) + (hidden * machine.hidden_bias).sum(1))

    parts = slices(2**n_hidden, per_task(100 * n_units, 2**n_hidden))
    return float(logsumexp(workers.map(total, parts)))
