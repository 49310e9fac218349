"""Filling the gaps in rows."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skbm._estimators.normalised import NormalisedMachine, next_rng
from skbm._estimators.rows import Rows, rows_with_gaps
from skbm._inference import gaps
from skbm._inference.machine import Machine
from skbm._utils.checks import Matrix, Seed, as_dense, check_option
from skbm._utils.threads import Workers, per_task, slices


def _modes(machine: Machine, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return machine.layer.mode(gaps.marginals(machine, values).visible)


_METHODS = {"marginal": _modes, "map": gaps.likeliest, "sample": gaps.draw}


class CompletingMachine(NormalisedMachine):
    def complete(
        self, X: ArrayLike, *, method: str = "marginal", random_state: Seed = None
    ) -> Matrix:
        """Fill the gaps, and leave every other cell as it is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        method : {"marginal", "map", "sample"}, default="marginal"
            "marginal" gives each gap its own likeliest value, or its mean if it is Gaussian. "map"
            gives a row's gaps their likeliest joint values, and "sample" draws them. Both are
            exact for up to 256 possible fillings, and anneal beyond that.
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own.

        Returns
        -------
        ndarray or CSR array of shape (n_samples, n_features)
            A copy of X.
        """
        fill = _METHODS[check_option(method, "method", _METHODS)]
        rows, machine = Rows.read(self, X), self._machine()
        rng = next_rng(self._seeds, 0 if method == "marginal" else random_state)
        out, positions = rows.X.copy(), np.flatnonzero(rows_with_gaps(rows.X))

        def fill_part(task: tuple[slice, np.random.Generator]) -> None:
            chosen = positions[task[0]]
            given = as_dense(rows.X[chosen])
            values = rows.columns.encode(given, np.float64, graded=False)
            found = rows.columns.decode_states(fill(machine, values, task[1]))
            if not sparse.issparse(out):
                out[chosen] = np.where(np.isnan(given), found, given)
                return
            for row, cells in zip(chosen, found, strict=True):
                stored = slice(*out.indptr[row : row + 2])
                np.copyto(
                    out.data[stored], cells[out.indices[stored]], where=np.isnan(out.data[stored])
                )

        parts = slices(len(positions), per_task(machine.gap_cost / 4, 256))
        with Workers(self.n_jobs) as workers:
            workers.map(fill_part, list(zip(parts, rng.spawn(len(parts)), strict=True)))
        return out

    def complete_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability that each visible unit is on, given each row's known cells.

        It is exact for up to 256 possible fillings of a row, for an RBM of up to 10 hidden units,
        and for a ``BoltzmannMachine`` if 14 of its free units touch every edge among them.
        Otherwise short chains estimate it, from the same random numbers for every row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_visible)
            ``feature_slices_`` gives each column's units. Known cells come back as 0 or 1. A
            Gaussian column holds its mean, in the units of X.
        """
        rows, machine = Rows.read(self, X), self._machine()
        means = rows.map(
            as_dense,
            lambda values: gaps.marginals(machine, values).visible,
            machine,
            (machine.layer.n_units,),
        )
        units = machine.layer.gaussian.units
        means[:, units] = rows.columns.centres + rows.columns.scales * means[:, units]
        return means
