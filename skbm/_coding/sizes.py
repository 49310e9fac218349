"""The sizes of counts and amounts, where a bit holds only whether each is zero.

This is a hurdle model (Cragg 1971): p(x) = p(which cells are not zero) prod_j p(x_j | x_j != 0).
The machine is the first factor. Columns of about the same typical size share the second, so that
a large vocabulary needs only some dozens of distributions.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse

from skbm._coding.levels import Levels
from skbm._coding.style import FEWEST_LEVELS
from skbm._coding.survey import Survey
from skbm._utils.matrices import Matrix

_GROUPS_AN_OCTAVE = 8  # so the typical sizes within a group differ by under a tenth
_CELLS_IN_HAND = 2**20


class Sizes:
    """``state`` has the "groups" of the binary columns, and the "levels" of each group."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.groups = state["groups"]
        self.levels = list(map(Levels, state["levels"]))

    @classmethod
    def fit(cls, survey: Survey, columns: np.ndarray) -> Self:
        found = zip(*survey.thinned(_CELLS_IN_HAND).nonzeros(columns), strict=True)
        places, values, weights = map(np.concatenate, found)
        known = ~np.isnan(values)
        places = places[known]
        values = values[known]
        weights = weights[known]
        if not len(values):
            places = np.zeros(1, int)
            values = np.ones(1)
            weights = np.ones(1)

        # A prior of one cell of the median size shrinks the typical size of a rare word.
        counts = np.bincount(places, minlength=len(columns))
        octaves = np.log2(abs(values))
        sums = np.bincount(places, octaves, len(columns))
        is_whole = np.bincount(places, values % 1 != 0, len(columns)) == 0
        is_flag = survey.two_valued[columns] & is_whole
        shrunk = (sums + np.median(octaves)) / (counts + 1)
        typical = np.where(is_flag, sums / counts.clip(1), shrunk)
        traits = np.c_[np.rint(_GROUPS_AN_OCTAVE * typical), is_whole, is_flag]
        groups = np.zeros(len(columns), np.int32)
        groups[counts > 0] = np.unique(traits[counts > 0], axis=0, return_inverse=True)[1]
        groups[counts == 0] = np.bincount(groups[places]).argmax()
        members = (groups[places] == group for group in range(groups.max() + 1))
        levels = [Levels.fit(values[own], weights[own], FEWEST_LEVELS).state for own in members]
        return cls({"groups": groups, "levels": levels})

    def map(self, function: Callable[[Levels, np.ndarray], np.ndarray], cells: Matrix) -> Matrix:
        """Applies the function to each cell that is neither zero nor missing. Others give 0."""
        entries = sparse.coo_array(cells.astype(np.float64))
        has_no_size = np.isnan(entries.data) | (entries.data == 0)
        groups = np.where(has_no_size, -1, self.groups[entries.col])
        found = np.zeros(entries.nnz)
        for group in np.unique(groups[groups >= 0]):
            own = groups == group
            found[own] = function(self.levels[group], entries.data[own])
        out = sparse.csr_array((found, entries.coords), shape=entries.shape)
        return out if sparse.issparse(cells) else out.toarray()

    def draw(self, bits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        def draw_group(levels: Levels, ones: np.ndarray) -> np.ndarray:
            return levels.draw(rng.choice(levels.size, len(ones), p=levels.shares), rng)

        return self.map(draw_group, bits)
