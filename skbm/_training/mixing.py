"""Notices persistent chains that have stopped moving between the model's modes.

Such chains no longer tell training how much weight each mode has, and the likelihood suffers
while the samples still look right.
"""

from typing import NamedTuple

import numpy as np

_UPDATES_BETWEEN_LOOKS = 50
_STUCK = 0.015


class MixingWatch(NamedTuple):
    earlier: np.ndarray | None = None  # the chains' states at the last look, less the data's mean
    updates: int = 0  # since then
    correlation: float = 0.0  # between one look and the next, smoothed

    @property
    def stuck(self) -> bool:
        return self.correlation > _STUCK

    def after(self, n_updates: int, states: np.ndarray, means: np.ndarray) -> "MixingWatch":
        if self.updates + n_updates < _UPDATES_BETWEEN_LOOKS:
            return self._replace(updates=self.updates + n_updates)
        now, correlation = states[:, : len(means)] - means, self.correlation
        if self.earlier is not None and self.earlier.shape == now.shape and now.any():
            each = (now * self.earlier).sum(axis=1) / (now * now).sum(axis=1).mean()
            # Less its standard error, so that few chains or few columns raise no false alarm.
            measured = each.mean() - 0.9 * each.std() / len(each) ** 0.5
            correlation += 0.15 * (float(measured) - correlation)
        return MixingWatch(now, 0, correlation)
