"""Pictures, in the style of scikit-learn's displays. They need the ``plot`` extra."""

from skbm.plot._columns import ColumnWeightsDisplay, MarginalsDisplay
from skbm.plot._couplings import CouplingDisplay
from skbm.plot._curves import EnergyDisplay, HistoryDisplay
from skbm.plot._tiles import SamplesDisplay, WeightsDisplay

__all__ = [
    "ColumnWeightsDisplay",
    "CouplingDisplay",
    "EnergyDisplay",
    "HistoryDisplay",
    "MarginalsDisplay",
    "SamplesDisplay",
    "WeightsDisplay",
]
