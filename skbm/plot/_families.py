"""Pictures of a ``PottsMachine``: its contacts, its mutation effects, and its fit to the data."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from skbm._estimators.potts_machine import PottsMachine
from skbm._models.potts.statistics import connected_frequencies
from skbm._sequences import alignments, reading
from skbm._utils.checks import Seed, as_floats, check_count
from skbm.plot._display import Display

_MOST_PAIRS = 2**22  # of states; a wider family shows evenly spaced sites


def _numbering(machine: PottsMachine, sequence: Any) -> dict[str, Any]:
    if sequence is None:
        return {}
    first, step = alignments.numbering(reading.read_one(machine, sequence))
    return {"first_residue": first if step > 0 else 1}


def _axis_name(first_residue: int | None) -> str:
    return "Column, from 0" if first_residue is None else "Residue"


class ContactDisplay(Display):
    """The best-scored pairs of sites, over the true contacts.

    Parameters
    ----------
    scores : array-like of shape (n_sites, n_sites)
    contacts : array-like of bool of shape (n_sites, n_sites), optional
        Either triangle will do.
    n_pairs : int, optional
        By default as many as there are sites.
    separation : int, default=5
        Nearer sites touch anyway, and are not ranked.
    first_residue : int, optional
        The number of the first site, if the sites are a sequence's residues.

    Attributes
    ----------
    pairs_ : ndarray of shape (n_pairs, 2)
        Indices into ``scores``, from the best down.
    precision_ : float
        The share of them that are contacts, or NaN without ``contacts``.
    """

    _size = 5.2, 5.4

    def __init__(
        self,
        scores: ArrayLike,
        contacts: ArrayLike | None = None,
        *,
        n_pairs: int | None = None,
        separation: int = 5,
        first_residue: int | None = None,
    ) -> None:
        self.scores = as_floats(scores, "scores")
        self.first_residue = first_residue
        self.contacts = None if contacts is None else np.asarray(contacts)
        if self.contacts is not None:
            if self.contacts.shape != self.scores.shape or not np.isin(self.contacts, (0, 1)).all():
                raise ValueError(
                    f"contacts must be a boolean matrix of shape {self.scores.shape}, such as "
                    "distances < 8, and numbered as the scores are."
                )
            self.contacts = (self.contacts > 0) | (self.contacts.T > 0)
        distant = np.triu(~np.isnan(self.scores), check_count(separation, "separation"))
        count = len(distant) if n_pairs is None else check_count(n_pairs, "n_pairs")
        self.pairs_ = np.argwhere(distant)[np.argsort(-self.scores[distant])[:count]]
        if not len(self.pairs_):
            raise ValueError(f"No two sites are {separation} apart. Lower separation.")

    def _draw(self, ax: Axes) -> None:
        first = self.first_residue or 0
        n_sites = len(self.scores)
        ends = first - 0.5, first + n_sites - 0.5
        groups = {"Predicted": (self.pairs_, "C0", "o")}
        self.precision_ = np.nan
        if self.contacts is not None:
            ax.imshow(self.contacts, cmap="Greys", vmin=0, vmax=3, extent=(*ends, *ends[::-1]))
            right = self.contacts[tuple(self.pairs_.T)]
            self.precision_ = float(right.mean())
            groups = {
                "In contact": (self.pairs_[right], "C0", "o"),
                "Not in contact": (self.pairs_[~right], "C3", "X"),
            }
            ax.set_title(f"{right.sum()} of the best {len(right)} pairs touch", fontsize="medium")
        for label, (pairs, colour, marker) in groups.items():
            both = first + np.vstack([pairs, pairs[:, ::-1]])
            size = float(np.clip((200 / n_sites) ** 2, 4, 30))
            ax.scatter(
                both[:, 0], both[:, 1], s=size, color=colour, marker=marker, lw=0, label=label
            )
        name = _axis_name(self.first_residue)
        ax.set(xlim=ends, ylim=ends[::-1], xlabel=name, ylabel=name, aspect="equal")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2, frameon=False)

    @classmethod
    def from_estimator(
        cls,
        estimator: PottsMachine,
        contacts: ArrayLike | None = None,
        *,
        sequence: Any = None,
        n_pairs: int | None = None,
        separation: int = 5,
        ax: Axes | None = None,
    ) -> Self:
        """Plot ``contact_scores``.

        Parameters
        ----------
        estimator : PottsMachine
        contacts, n_pairs, separation
            As for the class.
        sequence : str or Biopython record, optional
            The sites, here and in ``contacts``, are then its residues.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        ContactDisplay
        """
        scores = estimator.contact_scores(sequence)
        numbering = _numbering(estimator, sequence)
        return cls(scores, contacts, n_pairs=n_pairs, separation=separation, **numbering).plot(ax)


class MutationDisplay(Display):
    """The effect of every change at one site, as a heat map. Dots mark the sequence itself.

    Parameters
    ----------
    effects : array-like of shape (n_sites, n_states)
    alphabet : sequence
    first_residue : int, optional
        The number of the first site, if the sites are a sequence's residues.

    Attributes
    ----------
    im_ : matplotlib.image.AxesImage
    """

    _size = 10, 3.8

    def __init__(
        self, effects: ArrayLike, alphabet: Sequence[Any], *, first_residue: int | None = None
    ) -> None:
        self.effects = as_floats(effects, "effects")
        self.alphabet = alphabet
        self.first_residue = first_residue

    def _draw(self, ax: Axes) -> None:
        n_sites, n_states = self.effects.shape
        first = self.first_residue or 0
        size = float(np.nanquantile(abs(self.effects), 0.99)) or 1
        extent = first - 0.5, first + n_sites - 0.5, n_states - 0.5, -0.5
        self.im_ = ax.imshow(
            self.effects.T, "RdBu", vmin=-size, vmax=size, aspect="auto", extent=extent
        )
        ax.set_facecolor("0.6")  # shows through at insertions
        sites, states = np.nonzero(self.effects == 0)
        ax.scatter(first + sites, states, s=3, color="black")
        ax.set_yticks(range(n_states), list(map(str, self.alphabet)), parse_math=False, size=8)
        ax.set_xlabel(_axis_name(self.first_residue))
        ax.figure.colorbar(self.im_, ax=ax, label="Change in log-probability")

    @classmethod
    def from_estimator(
        cls,
        estimator: PottsMachine,
        sequence: Any,
        *,
        by_residue: bool = False,
        ax: Axes | None = None,
    ) -> Self:
        """Plot ``mutation_effects``.

        Parameters
        ----------
        estimator : PottsMachine
        sequence, by_residue
            As for :meth:`skbm.PottsMachine.mutation_effects`.
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        MutationDisplay
        """
        effects = estimator.mutation_effects(sequence, by_residue=by_residue)
        numbering = _numbering(estimator, sequence if by_residue else None)
        return cls(effects, estimator.alphabet_, **numbering).plot(ax)


class PairsDisplay(Display):
    """The connected pair frequencies of a model's samples, against those of the data.

    Parameters
    ----------
    data, model : array-like of shape (n_pairs,)

    Attributes
    ----------
    pearson_ : float
    """

    _size = 5.4, 4.4

    def __init__(self, data: ArrayLike, model: ArrayLike) -> None:
        self.data = as_floats(data, "data")
        self.model = as_floats(model, "model")

    def _draw(self, ax: Axes) -> None:
        self.pearson_ = float(np.corrcoef(self.data, self.model)[0, 1])
        ends = min(self.data.min(), self.model.min()), max(self.data.max(), self.model.max())
        cells = ax.hexbin(self.data, self.model, gridsize=70, bins="log", extent=(*ends, *ends))
        ax.figure.colorbar(cells, ax=ax, label="Pairs of states")
        ax.axline((0, 0), slope=1, color="0.5", lw=0.8)
        ax.set(xlabel="Connected frequency in the data", ylabel="In samples", aspect="equal")
        ax.set_title(f"Pearson correlation {self.pearson_:.3f}", fontsize="medium")

    @classmethod
    def from_estimator(
        cls,
        estimator: PottsMachine,
        X: Any,
        *,
        n_samples: int = 5000,
        random_state: Seed = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw samples, and compare them with sequences that are reweighted as in ``fit``.

        Parameters
        ----------
        estimator : PottsMachine
        X : path, sequences or table
        n_samples : int, default=5000
        random_state : int, RandomState or Generator, optional
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        PairsDisplay
        """
        data = estimator._symbols(X)
        drawn = estimator._symbols(estimator.sample(n_samples, random_state=random_state))
        n_states = len(estimator.alphabet_)
        weights = estimator._weigh(data, None)
        stride = int(np.ceil(estimator.fields_.size / (2 * _MOST_PAIRS) ** 0.5))
        return cls(
            connected_frequencies(data[:, ::stride], weights, n_states),
            connected_frequencies(drawn[:, ::stride], np.ones(n_samples), n_states),
        ).plot(ax)
