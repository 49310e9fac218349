"""Visible units back to the numbers of their columns: as draws, likeliest values or means."""

import numpy as np

from skbm._coding.columns import Columns


def _from_groups(
    columns: Columns, groups: np.ndarray, rng: np.random.Generator | None
) -> np.ndarray:
    """A code is the likeliest. A level gives a draw, or without ``rng`` the value near its mean."""
    binary = columns.groups.binary
    gaussian = columns.groups.gaussian
    categorical = columns.groups.categorical
    out = np.empty((len(groups), len(columns.groups.kinds)))
    out[:, binary.columns] = columns.bits.decode_means(groups[:, binary.units].astype(np.float64))
    out[:, gaussian.columns] = columns.centres + columns.scales * groups[:, gaussian.units]
    if len(categorical.columns):
        likeliest = categorical.positions(groups[:, categorical.units])
        out[:, categorical.columns] = columns.codes[likeliest]
    for column, levels in columns.ordinals.items():
        chances = columns.group_of(groups, column)
        if rng:
            out[:, column] = levels.draw(chances.argmax(axis=1), rng)
        else:
            level_means, _ = levels.moments(chances)
            out[:, column] = levels.possible(level_means)
    return out


def means(columns: Columns, unit_means: np.ndarray) -> np.ndarray:
    """Expected values, but the likeliest of some codes, and a possible value of some levels."""
    return _from_groups(columns, columns.as_groups(unit_means), None)


def values(
    columns: Columns,
    states: np.ndarray,
    rng: np.random.Generator | None = None,
    given: np.ndarray | None = None,
) -> np.ndarray:
    """The numbers that states stand for. With ``rng``, a value is drawn within each level."""
    if columns.groups.all_binary:
        out = columns.bits.decode_bits(states)
    else:
        out = _from_groups(columns, columns.as_groups(states, rng), rng)
    if columns.word_sizes and rng:
        binary = columns.groups.binary.columns
        out[:, binary] = columns.word_sizes.draw(states[:, columns.starts[binary]], rng)
    is_free = np.broadcast_to(True if given is None else np.isnan(given), out.shape)
    if given is not None and not is_free.all():
        out = np.where(is_free, out, given)
    if columns.relations and rng:
        columns.relations.redraw(out, is_free, rng)
    return out


def off_and_on(columns: Columns, column: int) -> np.ndarray:
    """The two values of a binary column."""
    return values(columns, np.outer([0, 1], np.ones(columns.visible.n_units)))[:, column]


def peaks(columns: Columns, states: np.ndarray) -> np.ndarray:
    """The numbers that states stand for, with the likeliest value of each level."""
    out = values(columns, states)
    for column, levels in columns.ordinals.items():
        out[:, column] = levels.peaks[columns.chances(states, column).argmax(axis=1)]
    return out


def peak_heights(columns: Columns) -> np.ndarray:
    """What turns each unit's log probability into the log density of its likeliest value."""
    out = np.zeros(columns.visible.n_units)
    for column, levels in columns.ordinals.items():
        out[columns.units_of(column)] = columns.on_units(levels.log_densities(levels.peaks))
    return out


def best_guesses(columns: Columns, unit_means: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Like ``means``, but a binary column gets its likelier value, and tight relations hold."""
    bits = columns.starts[columns.groups.binary.columns]
    unit_means = unit_means.copy()
    unit_means[:, bits] = unit_means[:, bits] > 0.5
    out = values(columns, unit_means)
    if not columns.relations:
        return out
    variances = np.zeros(out.shape)
    for column, levels in columns.ordinals.items():
        out[:, column], variances[:, column] = levels.moments(columns.chances(unit_means, column))
    columns.relations.sharpen(out, variances, given)
    for column, levels in columns.ordinals.items():
        out[:, column] = levels.possible(out[:, column])
    return out
