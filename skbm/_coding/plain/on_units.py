"""The plain features of a classifier, as a linear map of its visible units and its covariates.

Covariates are what no unit holds: the trend of a time, whether a cell is blank, and the spelling
of a rare label. They shift the odds of the classes, and are no part of the model of the rows.
"""

import numpy as np
from scipy import sparse

from skbm._coding.columns import Columns
from skbm._coding.parsing import Parsed
from skbm._coding.plain.curves import count_steps, step_gain
from skbm._coding.plain.features import scaled_bits
from skbm._coding.plain.text import N_NGRAMS, hashed_ngrams
from skbm._coding.survey import Survey
from skbm._frames.cells import Cells
from skbm._utils.matrices import as_dense


def covariates(parsed: Parsed, columns: Columns, incomplete: np.ndarray) -> sparse.csr_array:
    """``incomplete`` are the columns that have an indicator of blanks."""
    numbers = parsed.numbers
    blocks = [np.isnan(as_dense(numbers[:, incomplete]))]
    blocks += [np.nan_to_num(own.trend(numbers[:, own.column])) for own in columns.timelines]
    ngrams = parsed.ngrams(columns, pooled_only=True)
    found = sparse.csr_array(np.hstack(blocks, dtype=np.float32))
    return found if ngrams is None else sparse.hstack([found, ngrams], "csr", np.float32)


def _ngrams_of_units(columns: Columns) -> sparse.csr_array:
    """A kept label always has the same n-grams, so its unit stands for them."""
    assert columns.schema
    n_units = columns.visible.n_units
    texts = []
    for column in columns.schema.having("ngrams"):
        labels = columns.field(column).get("levels", np.zeros(0, object))
        last = columns.units_of(column).stop
        missing = ~np.isin(np.arange(n_units), np.arange(last - len(labels), last))
        texts.append(Cells(labels, missing, "label", {}))
    return hashed_ngrams(texts, n_units)


def bases(survey: Survey, columns: Columns, n_covariates: int) -> list[sparse.csr_array]:
    """Matrices that map the units and covariates, as rows, to the features, as columns.

    Each unit and covariate is a feature, and each number adds its value. If there are numbers, a
    simpler matrix comes first, which has their values and not their steps.
    """
    bits, gain = scaled_bits(survey, columns)
    gains = np.full(columns.visible.n_units, gain)
    gains[columns.starts[bits.sources]] = bits.gains * (columns.bits.high - columns.bits.low)
    gains[columns.visible.gaussian.units] = 1

    stepped = columns.ordered.ordinals if columns.ordered else []
    values = sparse.lil_array((len(gains), len(stepped)))
    for feature, column in enumerate(stepped):
        levels = columns.ordinals[column]
        units = columns.units_of(column)
        means = levels.means / abs(levels.means).max()
        values[units, [feature]] = np.diff(means)[:, None] / levels.spread_of(means)
        # However many steps a column has, together they get the variance of the plain ones.
        share = min(count_steps(len(survey.rows)) / (levels.size - 1), 1)
        gains[units] = step_gain(len(stepped)) * np.sqrt(share)

    of_units = [sparse.diags_array(gains), values]
    if columns.schema and columns.schema.having("ngrams"):
        of_units.append(sparse.csr_array((len(gains), n_covariates - N_NGRAMS)))
        of_units.append(_ngrams_of_units(columns))
    else:
        of_units.append(sparse.csr_array((len(gains), n_covariates)))
    top = sparse.hstack(of_units, "csr")
    bottom = sparse.eye_array(n_covariates, top.shape[1], k=top.shape[1] - n_covariates)
    whole = sparse.vstack([top, bottom], "csr")
    if not (columns.ordered and stepped):
        return [whole]
    return [whole[:, np.delete(np.arange(whole.shape[1]), columns.ordered.units)], whole]
