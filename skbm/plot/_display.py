"""What the displays share."""

from abc import ABC, abstractmethod
from typing import Self

import matplotlib.pyplot as plt
from matplotlib.axes import Axes


class Display(ABC):
    @abstractmethod
    def _draw(self, ax: Axes) -> None: ...

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw, and keep the axes in ``ax_`` and their figure in ``figure_``.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.

        Returns
        -------
        self
        """
        self.ax_ = plt.subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        return self
