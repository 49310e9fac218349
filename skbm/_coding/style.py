"""What each kind of machine needs of the coding of its columns."""

from typing import NamedTuple

FEWEST_LEVELS = 4


class Style(NamedTuple):
    n_levels: tuple[int, int] = 40, 48  # of one column, from few rows to many
    budget: int = 3200  # levels, which the columns share
    as_bits: tuple[str, ...] = ()  # these kinds of column
    objective: str | None = "likelihood"  # None if the rows are still to say

    @property
    def has_gaussian_units(self) -> bool:
        return "categorical" not in self.as_bits

    @property
    def predicts(self) -> bool:
        """Whether the machine is there to predict a target, and not to model the rows."""
        return self.objective in ("features", "hybrid", "discriminative")

    def has_levels_for(self, n_words: int) -> bool:
        """Whether so many columns of counts get levels, and not one bit each."""
        models_rows = self.objective in ("likelihood", "generative")
        return models_rows and n_words * FEWEST_LEVELS <= self.budget


# Its bits are joined in pairs, so few will do.
BITS_ALONE = Style((8, 8), 256, ("ordinal", "categorical"))
# A classifier learns these far better than levels.
GRADED_STEPS = Style((9, 32), 1000, ("ordinal",))
# For the few rows of one class.
COARSE_LEVELS = Style((12, 12), 400)
