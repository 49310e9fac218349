"""Rows with gaps. Few gaps are summed over exactly; many are left to the machine's own methods."""

from collections.abc import Iterator

import numpy as np

from skbm._inference.machine import Machine, Marginals
from skbm._inference.units.categorical import Categorical
from skbm._inference.units.layer import GAUSSIAN, VisibleLayer

MAX_FILLINGS = 256
_ANNEALS_FOR_MAP = 8
_POLISHES = 10
_CELLS_IN_HAND = 2**21


def count_fillings(layer: VisibleLayer, rows: np.ndarray) -> np.ndarray:
    """How many ways each row can be filled. Only counts below 2**40 are exact."""
    bits = np.where(layer.kinds == GAUSSIAN, 40, np.log2(np.where(layer.kinds > 0, layer.kinds, 2)))
    return np.rint(2 ** (layer.gaps(rows) * bits).sum(axis=1).clip(max=40)).astype(np.int64)


def list_fillings(layer: VisibleLayer, rows: np.ndarray) -> np.ndarray:
    """Every filling of the first row, then of the second, and so on."""
    counts = count_fillings(layer, rows)
    owners = np.arange(len(rows)).repeat(counts)
    filled = np.nan_to_num(rows)[owners]
    # A filling's number within its row is read as digits, one for each gap.
    numbers = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    gaps = layer.gaps(rows)
    while gaps.any():
        columns, left = gaps.argmax(axis=1), gaps.sum(axis=1) > 0
        gaps[np.arange(len(rows)), columns] = False
        lines = np.flatnonzero(left[owners])
        column = columns[owners[lines]]
        grouped = layer.kinds[column] > 0
        numbers[lines], digits = np.divmod(
            numbers[lines], np.where(grouped, layer.kinds[column], 2)
        )
        filled[lines, layer.starts[column] + digits * grouped] = np.where(grouped, 1, digits)
    return filled


class Fillings:
    """Some rows' fillings. Each row's choice among its own is a categorical variable."""

    def __init__(self, machine: Machine, rows: np.ndarray) -> None:
        self.rows = list_fillings(machine.layer, rows)
        self.log_weights = machine.log_weights(self.rows)
        counts = count_fillings(machine.layer, rows)
        self.choice = Categorical(np.arange(len(rows)), np.arange(len(self.rows)), counts)

    def average(self, values: np.ndarray) -> np.ndarray:
        chances = self.choice.mean(self.log_weights)
        return np.add.reduceat(chances[:, None] * values, self.choice.starts)

    def best(self, noise: np.ndarray | float = 0.0) -> np.ndarray:
        return self.rows[self.choice.positions(self.log_weights + noise)]


def _split(machine: Machine, rows: np.ndarray) -> Iterator[tuple[np.ndarray, Fillings | None]]:
    """Positions of rows with their fillings, and then of the rows that have too many."""
    counts = count_fillings(machine.layer, rows)
    few, many = np.flatnonzero(counts <= MAX_FILLINGS), np.flatnonzero(counts > MAX_FILLINGS)
    parts = counts[few].cumsum() * (rows.shape[1] + machine.n_hidden) // _CELLS_IN_HAND
    for part in np.unique(parts):
        yield few[parts == part], Fillings(machine, rows[few[parts == part]])
    if len(many):
        yield many, None


def marginals(machine: Machine, rows: np.ndarray) -> Marginals:
    out = Marginals(
        np.empty(len(rows)), np.empty(rows.shape), np.empty((len(rows), machine.n_hidden))
    )
    for positions, fillings in _split(machine, rows):
        if fillings is None:
            found = machine.marginalise(rows[positions])
        else:
            found = Marginals(
                fillings.choice.cumulant(fillings.log_weights),
                fillings.average(fillings.rows),
                fillings.average(machine.hidden_means(fillings.rows)),
            )
        for whole, part in zip(out, found, strict=True):
            whole[positions] = part
    np.copyto(out.visible, rows, where=~np.isnan(rows))
    return out


def draw(machine: Machine, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    out = np.empty(rows.shape)
    for positions, fillings in _split(machine, rows):
        if fillings is None:
            out[positions] = machine.draw_gaps(rows[positions], rng)
        else:
            out[positions] = fillings.best(rng.gumbel(size=len(fillings.rows)))
    return out


def likeliest(machine: Machine, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The likeliest joint filling, or the best that annealing and the cells' own modes offer."""
    out = np.empty(rows.shape)
    for positions, fillings in _split(machine, rows):
        if fillings is not None:
            out[positions] = fillings.best()
            continue
        hard = rows[positions]
        modes = np.where(
            np.isnan(hard), machine.layer.mode(machine.marginalise(hard).visible), hard
        )
        cooled = machine.cool_gaps(np.tile(hard, (_ANNEALS_FOR_MAP, 1)), rng)
        offers = np.vstack([modes, cooled]).reshape(-1, *hard.shape)
        best = np.argmax([machine.log_weights(offer) for offer in offers], axis=0)
        out[positions] = _polish(machine, hard, offers[best, np.arange(len(hard))], rng)
    return out


def _polish(
    machine: Machine, rows: np.ndarray, filled: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Annealing ranks states with their hidden units. This refits a few gaps at a time without."""
    layer = machine.layer
    discrete = layer.gaps(rows) & (layer.kinds != GAUSSIAN)
    for _ in range(_POLISHES):
        order = np.where(discrete, rng.random(discrete.shape), 2).argsort(axis=1)
        bits = np.take_along_axis(discrete * np.log2(np.maximum(layer.kinds, 2)), order, axis=1)
        reopened = np.zeros_like(discrete)
        np.put_along_axis(reopened, order, (bits > 0) & (bits.cumsum(axis=1) <= 5), axis=1)
        filled = Fillings(
            machine, np.where(reopened.repeat(layer.sizes, axis=1), np.nan, filled)
        ).best()
    return filled
