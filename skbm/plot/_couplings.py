"""The matrix of weights between all the units."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.pipelines import machine_in
from skbm._inference.network import Network
from skbm._utils.matrices import as_dense
from skbm.plot._display import Display

_MOST_UNITS = 4096
_MOST_NAMES = 40


class CouplingDisplay(Display):
    """A network's weights as a heat map.

    Parameters
    ----------
    network : Network
        Of at most 4,096 units.
    names : sequence, optional
        Of the first units. Up to 40 are shown.
    n_visible : int, optional
        Where to rule off the hidden units.

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage
    """

    def __init__(
        self, network: Network, *, names: Sequence[Any] = (), n_visible: int | None = None
    ) -> None:
        if not 0 < network.n_units <= _MOST_UNITS:
            raise ValueError(
                f"network has {network.n_units:,} units, and the limit is from 1 to "
                f"{_MOST_UNITS:,}. Plot a part of its weights."
            )
        self.weights = as_dense(network.weights)
        self.names = names
        self.n_visible = n_visible

    def _draw(self, ax: Axes) -> None:
        size = abs(self.weights).max() or 1
        self.im_ = ax.imshow(self.weights, cmap="RdBu_r", vmin=-size, vmax=size)
        ax.figure.colorbar(self.im_, ax=ax, label="Weight")
        if 0 < len(self.names) <= _MOST_NAMES:
            names = [str(name) for name in self.names]
            # The hidden units share the axis, so the names shrink to fit.
            size = min(10, 230 / len(self.weights))
            ax.set_xticks(range(len(names)), names, rotation=90, parse_math=False, size=size)
            ax.set_yticks(range(len(names)), names, parse_math=False, size=size)
        if self.n_visible and self.n_visible < len(self.weights):
            for rule in ax.axhline, ax.axvline:
                rule(self.n_visible - 0.5, color="black", lw=0.8)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot a fitted machine's ``network_``, with the names of its columns.

        A machine whose hidden units would crowd those names out, or whose columns are not all
        binary, shows its ``interactions`` instead.

        Parameters
        ----------
        estimator : RBM or BoltzmannMachine
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        CouplingDisplay
        """
        estimator, _ = machine_in(estimator)
        check_is_fitted(estimator)
        names = getattr(estimator, "feature_names_in_", ())
        if hasattr(estimator, "couplings_") and hasattr(estimator, "interactions"):
            is_network = hasattr(estimator, "network_")
            if not is_network or (len(names) and estimator.network_.n_units > _MOST_NAMES):
                return cls(Network(estimator.interactions().weights), names=names).plot(ax)
        sizes = [units.stop - units.start for units in estimator.feature_slices_]
        names = np.repeat(names, sizes).tolist() if len(names) else names
        return cls(estimator.network_, names=names, n_visible=sum(sizes)).plot(ax)
