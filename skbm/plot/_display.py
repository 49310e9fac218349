"""What the displays share."""

import math
from abc import ABC, abstractmethod
from typing import Self

import matplotlib.pyplot as plt
from matplotlib.axes import Axes


def panels(ax: Axes, count: int, n_columns: int) -> list[Axes]:
    """A grid of axes in the place of one."""
    ax.set_axis_off()
    spec = ax.get_subplotspec()
    n_columns = min(count, n_columns)
    if spec is None:
        raise ValueError("ax must be a subplot, such as plt.subplots gives.")
    grid = spec.subgridspec(math.ceil(count / n_columns), n_columns)
    return [ax.figure.add_subplot(grid[k]) for k in range(count)]


class Display(ABC):
    _size: tuple[float, float] | None = None  # of a new figure, in inches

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
        self.ax_ = plt.subplots(figsize=self._size, layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        return self
