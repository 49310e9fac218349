"""Lists of (temperature, sweeps) pairs."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from skbm._utils.checks import as_floats

_SWEEPS_IN_HAND = 2**16


class Schedule(NamedTuple):
    temperatures: np.ndarray
    ends: np.ndarray  # sweeps done by the end of each stage

    @classmethod
    def from_pairs(cls, schedule: Any) -> "Schedule":
        pairs = as_floats(list(schedule) if isinstance(schedule, Iterable) else (), "schedule")
        if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
            raise ValueError(
                "schedule must be a list of (temperature, sweeps) pairs, such as "
                "[(2.0, 10), (1.0, 10)]."
            )
        temperatures, sweeps = pairs.T
        if not (temperatures >= 0).all():
            raise ValueError(
                "schedule has a negative or NaN temperature; use values from 0 to inf."
            )
        if not ((sweeps >= 0) & (sweeps == sweeps.round())).all() or sweeps.sum() > 2**62:
            raise ValueError(
                "schedule must give each temperature a whole number of sweeps, from 0."
            )
        return cls(temperatures.copy(), sweeps.astype(np.int64).cumsum())

    @property
    def n_sweeps(self) -> int:
        return int(self.ends[-1])

    def at(self, sweeps: np.ndarray) -> np.ndarray:
        return self.temperatures[np.searchsorted(self.ends, sweeps, side="right")]

    def betas(self) -> Iterator[np.ndarray]:
        """The inverse temperature of each sweep, in columns of bounded length."""
        for first in range(0, self.n_sweeps, _SWEEPS_IN_HAND):
            sweeps = np.arange(first, min(first + _SWEEPS_IN_HAND, self.n_sweeps))
            with np.errstate(divide="ignore", over="ignore"):
                betas = 1 / abs(self.at(sweeps))
            yield betas[:, None]

    def pairs(self) -> list[tuple[float, int]]:
        sweeps = np.diff(self.ends, prepend=0)
        return list(zip(self.temperatures.tolist(), sweeps.tolist(), strict=True))
