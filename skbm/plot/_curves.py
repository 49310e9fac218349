"""Learning curves, energy traces, and the filters of signals."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.pipelines import machine_in
from skbm._inference.results import Annealed, Draws
from skbm._utils.checks import as_floats, check_count
from skbm.plot._display import Display

_MOST_LINES = 32
_CURVES = "epoch", "Reconstruction loss", "validation_score", "Held-out log-likelihood (nats)"
_POTTS_CURVES = "update", "Minus the pseudolikelihood", "pearson", "Pearson correlation"


def _on_second_axis(ax: Axes, x: ArrayLike, y: ArrayLike, label: str) -> None:
    second = ax.twinx()
    second.plot(x, y, color="C3")
    second.set_ylabel(label, color="C3")


class HistoryDisplay(Display):
    """The training loss, with the held-out score or the Pearson correlation if it was measured.

    Parameters
    ----------
    history : dict
        An estimator's ``history_``.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D
    """

    def __init__(self, history: dict[str, list[float]]) -> None:
        self.history = history

    def _draw(self, ax: Axes) -> None:
        step, loss, second, label = _POTTS_CURVES if "update" in self.history else _CURVES
        steps = self.history[step]
        scores = self.history[second]
        (self.line_,) = ax.plot(steps, self.history["train_loss"], color="C0", marker=".")
        ax.set_xlabel(step.capitalize())
        ax.set_ylabel(f"{loss} (nats)", color="C0")
        if not np.isnan(scores).all():
            _on_second_axis(ax, steps, scores, label)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot a fitted machine's ``history_``.

        Parameters
        ----------
        estimator : an estimator with ``history_``
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        HistoryDisplay
        """
        estimator, _ = machine_in(estimator)
        check_is_fitted(estimator)
        return cls(estimator.history_).plot(ax)


class EnergyDisplay(Display):
    """The energy of up to 32 chains against time.

    Parameters
    ----------
    energies : array-like of shape (n_chains, n_steps)
    temperatures : array-like of shape (n_steps,), optional
        Drawn on a second axis.
    title : str, default=""

    Attributes
    ----------
    lines_ : list of matplotlib.lines.Line2D
    """

    def __init__(
        self, energies: ArrayLike, *, temperatures: ArrayLike | None = None, title: str = ""
    ) -> None:
        self.energies = np.atleast_2d(as_floats(energies, "energies"))
        self.temperatures = temperatures
        self.title = title

    def _draw(self, ax: Axes) -> None:
        steps = np.arange(1, self.energies.shape[1] + 1)
        self.lines_ = ax.plot(steps, self.energies[:_MOST_LINES].T, color="C0", alpha=0.4, lw=0.7)
        ax.set_xlabel("Draw" if self.temperatures is None else "Sweep")
        ax.set_ylabel("Energy", color="C0")
        ax.set_title(self.title, parse_math=False, fontsize="medium")
        if self.temperatures is not None:
            _on_second_axis(ax, steps, self.temperatures, "Temperature")

    @classmethod
    def from_result(cls, result: Annealed | Draws, *, ax: Axes | None = None) -> Self:
        """Plot an anneal with its temperature, or chains with their R-hat.

        Parameters
        ----------
        result : Annealed or Draws
            From ``Network.anneal(trace=True)`` or ``Network.run_chains``.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        EnergyDisplay
        """
        if isinstance(result, Draws):
            title = (
                f"T = {result.temperatures[0]:.3g}: {'' if result.converged else 'not '}converged, "
                f"{'passes' if result.passes() else 'fails'} ArviZ's test\n"
                f"R-hat: energy {result.energy_rhat:.2f}, "
                f"worst unit {result.rhat.max(initial=1):.2f}"
            )
            return cls(result.energies, title=title).plot(ax)
        if getattr(result, "trace", None) is None:
            raise ValueError("result must come from run_chains, or from anneal with trace=True.")
        assert result.trace is not None
        temperatures = [heat for heat, sweeps in result.schedule for _ in range(sweeps)]
        title = f"Best final energy {result.best_energy:.6g}"
        return cls(result.trace, temperatures=temperatures, title=title).plot(ax)


class FiltersDisplay(Display):
    """The filters of signals as a grid of curves, each on its own scale, with a colour a channel.

    Parameters
    ----------
    filters : array-like of shape (n_filters, n_steps) or (n_filters, n_steps, n_channels)
    n_columns : int, optional

    Attributes
    ----------
    lines_ : list of matplotlib.lines.Line2D
    """

    def __init__(self, filters: ArrayLike, *, n_columns: int | None = None) -> None:
        self.filters = np.atleast_3d(as_floats(filters, "filters"))
        square = int(np.ceil(len(self.filters) ** 0.5))
        self.n_columns = square if n_columns is None else check_count(n_columns, "n_columns")

    def _draw(self, ax: Axes) -> None:
        self.lines_ = []
        steps = np.linspace(0, 0.8, self.filters.shape[1])
        for number, own in enumerate(self.filters):
            row, column = divmod(number, self.n_columns)
            ax.set_prop_cycle(None)
            ax.hlines(-row, column, column + 0.8, color="0.85", lw=0.8)
            self.lines_ += ax.plot(column + steps, 0.4 * own / (abs(own).max() or 1) - row)
        ax.set_axis_off()
