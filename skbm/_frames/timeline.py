"""A column of times as one straight trend and its calendar parts.

The future lies outside the range of any training times, so no curve of the time itself can serve
there. Hours, weekdays and seasons come round again.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from skbm._frames import times

_HOUR = 3600
_DAY = 86_400
_PERIODS = {"hour": _DAY, "weekday": 7 * _DAY, "season": 365.2425 * _DAY}
_THURSDAY = 3  # if Monday is 0; 1970 began on a Thursday
_SATURDAY = 5
_REACH = 5  # times the span of the bulk; a time beyond that is a sentinel, such as the year 9999


class Part(NamedTuple):
    name: str
    n_codes: int  # or 0 for a number


_PARTS = {
    "hour": [Part("hour", 24)],
    "weekday": [Part("weekday", 7), Part("weekend", 2)],
    "season": [Part("season_sin", 0), Part("season_cos", 0)],
}


def _phases(cycle: str, wall: np.ndarray) -> list[np.ndarray]:
    if cycle == "hour":
        return [wall // _HOUR % 24]
    if cycle == "weekday":
        weekdays = (wall // _DAY + _THURSDAY) % 7
        return [weekdays, weekdays // _SATURDAY]
    angles = 2 * np.pi * (wall // _DAY * _DAY) / _PERIODS["season"]
    return [np.sin(angles), np.cos(angles)]


class Timeline(NamedTuple):
    """How one column of times is read. Times and spans are in seconds."""

    column: int
    zone: Any
    cycles: list[str]  # those that the training times vary in, and go round at least once
    centre: float
    scale: float
    reach: float
    sentinels: list[int]  # -1 if some training times lie before the reach, and 1 if after it

    @classmethod
    def fit(cls, column: int, seconds: np.ndarray, zone: Any) -> Self:
        # A sentinel may be the commonest time, but it is only one of the distinct ones.
        distinct = np.unique(seconds[~np.isnan(seconds)])
        low, middle, high = np.quantile(distinct, [0.1, 0.5, 0.9], method="nearest")
        reach = _REACH * (high - low) or np.inf
        near = abs(distinct - middle) <= reach
        sentinels = np.unique(np.sign(distinct[~near] - middle)).astype(int).tolist()
        bulk = distinct[near]
        wall = times.on_the_wall(bulk, {"zone": zone})
        step = np.median(np.diff(bulk)) if len(bulk) > 1 else 0
        cycles = [
            cycle
            for cycle, period in _PERIODS.items()
            if np.ptp(bulk) + step >= 0.99 * period and np.ptp(_phases(cycle, wall)[0]) > 0
        ]
        return cls(column, zone, cycles, bulk.mean(), bulk.std() or _DAY, reach, sentinels)

    @property
    def parts(self) -> list[Part]:
        return [part for cycle in self.cycles for part in _PARTS[cycle]]

    def phases(self, seconds: np.ndarray) -> list[np.ndarray]:
        """The values of the ``parts``, with NaN for a missing time."""
        wall = times.on_the_wall(seconds, {"zone": self.zone})
        return [values for cycle in self.cycles for values in _phases(cycle, wall)]

    def trend(self, seconds: np.ndarray) -> np.ndarray:
        """A column for the standardised time, and then an indicator of each sentinel."""
        offsets = seconds - self.centre
        flags = [side * offsets > self.reach for side in self.sentinels]
        offsets = np.where(np.any(flags, axis=0), 0, offsets.clip(-self.reach, self.reach))
        return np.column_stack([offsets / self.scale, *flags])

    def seconds(self, trend: np.ndarray) -> np.ndarray:
        """Undoes ``trend``, whatever columns follow it. A sentinel comes back as an infinity."""
        out = self.centre + self.scale * trend[:, 0]
        for side, flags in zip(self.sentinels, trend.T[1:], strict=False):
            out[flags > 0.5] = side * np.inf
        return out


def part_names(timelines: list[Timeline], names: Any) -> list[str]:
    return [f"{names[own.column]}_{part.name}" for own in timelines for part in own.parts]


def with_parts(numbers: np.ndarray, timelines: list[Timeline]) -> np.ndarray:
    """The numbers, followed by a column for each calendar part."""
    phases = [values for own in timelines for values in own.phases(numbers[:, own.column])]
    return np.column_stack([numbers, *phases]) if phases else numbers
