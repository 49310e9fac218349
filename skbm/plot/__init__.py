"""Pictures, in the style of scikit-learn's displays. They need the ``plot`` extra."""

from skbm.plot._columns import ColumnWeightsDisplay, MarginalsDisplay
from skbm.plot._couplings import CouplingDisplay
from skbm.plot._curves import EnergyDisplay, FiltersDisplay, HistoryDisplay
from skbm.plot._families import ContactDisplay, MutationDisplay, PairsDisplay
from skbm.plot._interactions import InteractionsDisplay
from skbm.plot._tiles import SamplesDisplay, WeightsDisplay

__all__ = [
    "ColumnWeightsDisplay",
    "ContactDisplay",
    "CouplingDisplay",
    "EnergyDisplay",
    "FiltersDisplay",
    "HistoryDisplay",
    "InteractionsDisplay",
    "MarginalsDisplay",
    "MutationDisplay",
    "PairsDisplay",
    "SamplesDisplay",
    "WeightsDisplay",
]
