"""Each step of a fit has random numbers of its own, so that no step changes those of another."""

from enum import IntEnum, auto

import numpy as np


class Purpose(IntEnum):
    UPDATES = 0
    START = auto()
    TYPICAL_ROWS = auto()
    CLUSTERS = auto()
    FALSE_MODES = auto()
    FOLDS = auto()
    PRETRAINING = auto()
    PREDICTIONS = auto()


def generator(seed: int, purpose: Purpose, epoch: int = 0) -> np.random.Generator:
    """Counting the epochs lets a model that trains on repeat one long fit exactly."""
    return np.random.default_rng([seed, epoch, purpose])
