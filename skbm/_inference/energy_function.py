"""The half of ``Network`` that defines it: its weights, and its ways in and out."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skbm._inference.states import StateCoding
from skbm._models.graph.graph import Graph
from skbm._utils.checks import as_floats, as_square_csr, check_number, check_option, check_size
from skbm._utils.matrices import Matrix
from skbm._utils.storage import stamped, unstamped


def _check_weights(weights: Matrix) -> sparse.csr_array:
    matrix = as_square_csr(weights, "weights")
    if matrix.diagonal().any():
        raise ValueError("weights must have a zero diagonal; put single-unit terms in biases.")
    mirror = matrix.T.tocsr()
    difference = mirror - matrix
    if not difference.nnz:
        return matrix
    # Products such as A @ B @ A.T are symmetric only up to rounding.
    if abs(difference).max() > 1e-6 * abs(matrix).max():
        raise ValueError(
            "weights must be symmetric. If it lists each edge once, pass weights + weights.T."
        )
    return matrix / 2 + mirror / 2


class EnergyFunction:
    def __init__(
        self,
        weights: Matrix,
        biases: ArrayLike | None = None,
        *,
        spin: bool = False,
        offset: float = 0.0,
    ) -> None:
        matrix = _check_weights(weights)
        n_units = matrix.shape[0]
        biases = np.zeros(n_units) if biases is None else as_floats(biases, "biases").copy()
        if biases.shape != (n_units,) or not np.isfinite(biases).all():
            raise ValueError(
                f"biases must be {n_units} finite numbers, one per unit; got shape {biases.shape}."
            )
        with np.errstate(over="ignore"):
            if np.abs(matrix.data).sum() + np.abs(biases).sum() > 1e300:
                raise ValueError("weights and biases add up past 1e300; scale them down.")
        self._matrix = matrix
        self._biases = biases
        self._dense = not sparse.issparse(weights)
        self._labels: list[Any] | None = None
        self._coding = StateCoding(n_units, bool(check_option(spin, "spin", (False, True))))
        self._offset = check_number(offset, "offset", -np.inf, closed="neither")
        if spin:  # substitute s = 2x - 1
            totals = matrix.sum(axis=1)
            constant = self._offset + biases.sum() - totals.sum() / 2
            self._graph = Graph(4 * matrix, 2 * (biases - totals), constant)
        else:
            self._graph = Graph(matrix, biases, self._offset)

    @property
    def weights(self) -> Matrix:
        """A read-only copy of the weights: a CSR array if they were given sparse."""
        weights = self._matrix.toarray() if self._dense else self._matrix.copy()
        (weights if self._dense else weights.data).flags.writeable = False
        return weights

    @property
    def biases(self) -> np.ndarray:
        """A read-only copy of the biases."""
        biases = self._biases.copy()
        biases.flags.writeable = False
        return biases

    @property
    def n_units(self) -> int:
        """The number of units."""
        return self._coding.n_units

    @property
    def spin(self) -> bool:
        """Whether units take the values -1 and 1."""
        return self._coding.spin

    @property
    def offset(self) -> float:
        """The constant in every energy."""
        return self._offset

    @property
    def labels(self) -> list[Any]:
        """The variable of each unit in a dimod model. A clamp names units by position."""
        return list(range(self.n_units) if self._labels is None else self._labels)

    def _recoded(self, matrix: Any, biases: np.ndarray, spin: bool, offset: float) -> Self:
        other = type(self)(
            matrix.toarray() if self._dense else matrix, biases, spin=spin, offset=offset
        )
        other._labels = self._labels
        return other

    def to_binary(self) -> Self:
        """The network of 0/1 units in which every state has the same energy, with -1 as 0."""
        graph = self._graph
        return self._recoded(graph.matrix, graph.biases, False, graph.offset)

    def to_spin(self) -> Self:
        """The network of spins in which every state has the same energy, with 0 as -1."""
        if self.spin:
            return self
        totals = self._matrix.sum(axis=1)
        offset = self._offset - self._biases.sum() / 2 - totals.sum() / 8
        return self._recoded(self._matrix / 4, self._biases / 2 + totals / 4, True, offset)

    def __repr__(self) -> str:
        kind = "spins" if self.spin else "0/1 units"
        return f"<Network of {self.n_units} {kind} and {self._matrix.nnz // 2} edges>"

    def __getstate__(self) -> dict[str, Any]:
        return stamped(
            {
                "data": self._matrix.data,
                "indices": self._matrix.indices,
                "indptr": self._matrix.indptr,
                "dense": self._dense,
                "biases": self._biases,
                "spin": self.spin,
                "offset": self._offset,
                "labels": self._labels,
            }
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = unstamped(state)[0]
        shape = (len(state["biases"]),) * 2
        matrix = sparse.csr_array((state["data"], state["indices"], state["indptr"]), shape=shape)
        EnergyFunction.__init__(
            self, matrix, state["biases"], spin=state["spin"], offset=state["offset"]
        )
        self._dense = state["dense"]
        self._labels = state["labels"]

    def energy(self, states: ArrayLike) -> np.ndarray:
        """The float64 energy of one state, or of each of an array of states.

        Parameters
        ----------
        states : array-like of shape (..., n_units)

        Returns
        -------
        float or ndarray of shape (...)
        """
        shape = np.shape(states)[:-1]
        if len(shape) > 1:
            states = np.reshape(states, (np.prod(shape), np.shape(states)[-1]))
        return self._graph.energies(self._coding.read_states(states, "states")).reshape(shape)[()]

    @classmethod
    def from_qubo(cls, Q: Matrix) -> Self:
        """The network of 0/1 units whose energy is ``x @ Q @ x``.

        Parameters
        ----------
        Q : array-like or sparse matrix of shape (n_units, n_units)
            Triangular or full; or a ``{(u, v): bias}`` dict, whose variables become ``labels``.
            They are numbered as they first appear, unless they are the integers from 0.

        Returns
        -------
        Network
        """
        if isinstance(Q, Mapping) and not sparse.issparse(Q):
            return cls._from_qubo_dict(Q)
        matrix = as_square_csr(Q, "Q")
        pairs = matrix - sparse.diags_array(matrix.diagonal())
        network = cls(-(pairs + pairs.T), -matrix.diagonal())
        network._dense = not sparse.issparse(Q)
        return network

    @classmethod
    def _from_qubo_dict(cls, Q: Mapping[Any, float]) -> Self:
        if odd := [key for key in Q if not isinstance(key, tuple) or len(key) != 2]:
            raise ValueError(
                f"Q must have pairs as keys, with (u, u) for a linear term; got {odd[0]!r}."
            )
        labels = list(dict.fromkeys(label for pair in Q for label in pair))
        labels = list(range(len(labels))) if set(labels) == set(range(len(labels))) else labels
        unit_of = {label: unit for unit, label in enumerate(labels)}
        ends = np.array([unit_of[label] for pair in Q for label in pair], int).reshape(-1, 2)
        entries = as_floats(list(Q.values()), "Q"), tuple(ends.T)
        network = cls.from_qubo(sparse.coo_array(entries, shape=(len(labels),) * 2))
        network._labels = labels
        return network

    @classmethod
    def hopfield(cls, patterns: ArrayLike) -> Self:
        """An associative memory, with Hebb's weights ``patterns.T @ patterns / n_units``.

        It holds up to about ``0.14 * n_units`` random patterns, and their complements. Recall one
        from a noisy cue with ``anneal([(0, 20)], initial=cue)``, or from a part of it with
        ``anneal(clamp=part)``.

        Parameters
        ----------
        patterns : array-like of shape (n_patterns, n_units)
            Of -1 and 1, which gives spins; or of 0 and 1, which gives 0/1 units with the same
            energies.

        Returns
        -------
        Network
        """
        rows = np.atleast_2d(as_floats(patterns, "patterns"))
        if rows.ndim != 2 or not rows.size:
            raise ValueError(f"patterns must have a row for each pattern; got shape {rows.shape}.")
        n_units = rows.shape[1]
        spin = bool((rows != 0).all())
        check_size(64 * n_units**2, f"A Hopfield network of {n_units:,} units", "Use fewer.")
        signs = 2.0 * StateCoding(n_units, spin).read_states(rows, "patterns") - 1
        weights = signs.T @ signs / n_units
        np.fill_diagonal(weights, 0)
        if spin:
            return cls(weights, spin=True)
        return cls(4 * weights, -2 * weights.sum(axis=1), offset=-weights.sum() / 2)

    @classmethod
    def from_bqm(cls, bqm: Any) -> Self:
        """The network with the energies of a dimod model: ``weights = -J`` and ``biases = -h``.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
            Its variables become the units, in order, and are kept in ``labels``.

        Returns
        -------
        Network
        """
        if not hasattr(bqm, "to_numpy_vectors"):
            raise TypeError(f"bqm must be a dimod.BinaryQuadraticModel; got {type(bqm).__name__}.")
        labels = list(bqm.variables)
        linear, (first, second, quadratic), offset = bqm.to_numpy_vectors(labels)
        linear = as_floats(linear, "bqm")
        quadratic = as_floats(quadratic, "bqm")
        if not (np.isfinite(linear).all() and np.isfinite(quadratic).all()):
            raise ValueError("bqm has a bias that is NaN or infinite; every one must be finite.")
        half = sparse.csr_array((-quadratic, (first, second)), shape=(len(labels),) * 2)
        network = cls(half + half.T, -linear, spin=bqm.vartype.name == "SPIN", offset=float(offset))
        network._labels = labels
        return network

    def to_bqm(self) -> Any:
        """The dimod model with the same energies and labels. It needs dimod.

        Returns
        -------
        dimod.BinaryQuadraticModel
        """
        import dimod

        upper = sparse.triu(self._matrix)
        return dimod.BinaryQuadraticModel.from_numpy_vectors(
            -self._biases,
            (upper.row, upper.col, -upper.data),
            self._offset,
            dimod.SPIN if self.spin else dimod.BINARY,
            variable_order=self.labels,
        )
