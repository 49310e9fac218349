"""The methods of a model of p(x): features, scores, samples and reconstructions."""

from types import SimpleNamespace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.columns import Columns
from skbm._estimators.completion import CompletingMachine
from skbm._estimators.normalised import check_n_samples, next_rng
from skbm._estimators.rows import Rows
from skbm._estimators.validation import check_sample_weight
from skbm._inference import gaps
from skbm._inference.results import LogPartition
from skbm._utils.checks import Seed
from skbm._utils.threads import Workers, slices


class DensityMachine(CompletingMachine):
    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the distribution of the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            NaN, null and masked cells are gaps, which training infers.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            A weight counts as that many repeats of its row.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, streaming=False)

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Make one pass over a chunk of any size.

        The first call fixes the ``binarize`` range: (0, 1) if the chunk lies within it. Unless
        the schedule is "constant", the rate falls with the square root of the updates made.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows of this chunk against each other.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, streaming=True)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The probability that each hidden unit is on, given each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Grey levels are read as they are, not cut. Gaps are summed over.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Float32 for float32 input, else float64.
        """
        rows, machine = Rows.read(self, X), self._machine()
        return rows.map(
            machine.hidden_means,
            lambda values: gaps.marginals(machine, values).hidden,
            machine,
            (machine.n_hidden,),
            np.float32 if rows.X.dtype == np.float32 else np.float64,
            graded=True,
        )

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The expected row, given the hidden units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Hidden states or probabilities, such as ``transform`` returns.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            On the scale of the training data. A categorical column gets its likeliest code.
        """
        check_is_fitted(self)
        machine, columns = self._machine(), Columns(self._coding)
        hidden = check_array(X, dtype=np.float64, ensure_min_features=0, input_name="X")
        if hidden.shape[1] != machine.n_hidden or not (abs(hidden - 0.5) <= 0.5).all():
            raise ValueError(
                f"X must have {machine.n_hidden} columns of probabilities, one per hidden unit; "
                f"got shape {hidden.shape}."
            )
        out = np.empty((len(hidden), self.n_features_in_))

        def fill(rows: slice) -> None:
            out[rows] = columns.decode_means(machine.visible_means(hidden[rows]))

        with Workers(self.n_jobs) as workers:
            workers.map(fill, slices(len(out), 64))
        return out

    def log_partition(self) -> LogPartition:
        """The log Z behind the scores: exact for small models, else estimated by AIS.

        It is computed on first use, from a seed that ``fit`` drew, and kept until the weights
        change.

        Returns
        -------
        LogPartition
        """
        return self._public_log_partition()

    def _log_weights(self, rows: Rows, graded: bool = False) -> np.ndarray:
        """``score_samples`` plus the machine's log Z."""
        machine, jacobians = self._machine(), rows.columns.log_jacobians
        return rows.map(
            lambda values: machine.log_weights(values) + jacobians(values),
            lambda values: gaps.marginals(machine, values).log_weights + jacobians(values),
            machine,
            graded=graded,
        )

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log-likelihood of each row, in nats.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Grey levels are cut, as in training. A row with gaps gets the likelihood of its known
            cells, by the method that ``complete_proba`` describes.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._log_weights(Rows.read(self, X)) - self._machine_log_partition().value

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-likelihood of the rows, in nats.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        scores = self.score_samples(X)
        return float(np.average(scores, weights=check_sample_weight(sample_weight, len(scores))))

    def pseudo_log_likelihood(self, X: ArrayLike, y: object = None) -> float:
        """The mean over rows of the sum of log p(cell | the row's other cells), in nats.

        It is exact and needs no log Z, so it suits a search:
        ``GridSearchCV(RBM(), grid, scoring=RBM.pseudo_log_likelihood)``. It refuses a machine
        whose hidden units cannot be summed out, Gaussian columns, and gaps.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        float
        """
        rows, machine = Rows.read(self, X), self._machine()
        rows.refuse_gaps("pseudo_log_likelihood")
        costs = SimpleNamespace(row_cost=20 * machine.row_cost, gap_cost=machine.gap_cost)
        return float(rows.map(machine.pseudo_log_likelihoods, None, costs).mean())

    def sample(self, n_samples: int = 1, *, random_state: Seed = None) -> np.ndarray:
        """Draw rows from the model.

        Burn-in and spacing follow the chains' own diagnostics, as in :meth:`Network.sample`.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own, which ``fit`` resets.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the values and dtype that ``fit`` saw.
        """
        check_is_fitted(self)
        n_samples, rng = (
            check_n_samples(n_samples, len(self._base)),
            next_rng(self._seeds, random_state),
        )
        with Workers(self.n_jobs) as workers:
            states = self._machine().sample(n_samples, rng, workers)
        return Columns(self._coding).decode_states(states)
