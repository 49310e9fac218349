"""``BoltzmannImputer``: fills the gaps of an ordinary table."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skbm._columns import schema
from skbm._columns.columns import Columns, name_some
from skbm._columns.frames import ArraySource, Cells, FrameSource, read_source
from skbm._columns.validation import all_or_nothing, column_names
from skbm._estimators.density import DensityEstimator
from skbm._estimators.rbm import RBM
from skbm._models.gaussian_field import MAX_UNITS, GaussianField
from skbm._utils.advice import inside_wrapper
from skbm._utils.checks import Seed, check_option
from skbm._utils.storage import StoredEstimator


class BoltzmannImputer(
    CallbackSupportMixin, OneToOneFeatureMixin, TransformerMixin, StoredEstimator
):
    """Fills the gaps of an array, or of a pandas or polars frame, from a model of its rows.

    Two-valued columns become binary units. Strings, declared categories and whole numbers with at
    most 10 values become categorical. Other numbers become Gaussian; their fills stay within the
    training range, and are whole if the column is.

    An RBM fits nearly collinear columns badly. So with the default ``estimator`` and from 2 to 64
    Gaussian columns, each mean is averaged with that of a full-covariance Gaussian, weighted by the
    inverse of the two models' variances.

    A column that is empty, that looks like an identifier, or that holds dates or mixed types is
    left as it is, with a warning.

    Parameters
    ----------
    estimator : RBM or BoltzmannMachine, optional
        Cloned, with ``visible`` and ``binarize`` set to suit the columns. A ``BoltzmannMachine``
        needs every column to be two-valued. The default is ``RBM(solver="cd", n_sweeps=2)``, whose
        short chains teach it to predict a cell from the rest of its row; or with
        ``sample_posterior``, ``RBM()``, which is a better model of whole rows.
    sample_posterior : bool, default=False
        Whether to draw the fills rather than take each one's likeliest value or mean. Each call
        of ``transform`` then gives a new imputation, in a sequence that ``fit`` restarts.
    n_jobs : int, optional
        Threads, or -1 for one per core. It never changes a result.
    random_state : int, RandomState or Generator, optional
        If it is None, a seed that ``estimator`` has is used.

    Attributes
    ----------
    estimator_ : RBM or BoltzmannMachine
        Fitted to the coded columns. None if no column could be used.
    column_kinds_ : list of str
        "binary", "categorical", "gaussian" or "skipped".
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Present if X had column names.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbm import BoltzmannImputer
    >>> pets = pd.DataFrame({"pet": ["cat", "dog", "hen"] * 20, "legs": [4, 4, 2] * 20})
    >>> imputer = BoltzmannImputer(random_state=0).fit(pets)
    >>> imputer.transform(pd.DataFrame({"pet": [None, "cat"], "legs": [2, None]}))
       pet  legs
    0  hen   2.0
    1  cat   4.0
    """

    def __init__(
        self,
        estimator: DensityEstimator | None = None,
        *,
        sample_posterior: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.sample_posterior = sample_posterior
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.non_deterministic = bool(self.sample_posterior)
        return tags

    @property
    def column_kinds_(self) -> list[str]:
        check_is_fitted(self)
        return [field["kind"] for field in self._fields]

    def _read(self, X: Any, reset: bool) -> tuple[ArraySource | FrameSource, list[Cells]]:
        table = read_source(X)
        shaped = table.array if isinstance(table, ArraySource) else X
        validate_data(self, shaped, skip_check_array=True, reset=reset)
        return table, table.columns()

    def _modelled(self) -> list[int]:
        return [column for column, field in enumerate(self._fields) if field["kind"] != "skipped"]

    def _encode(self, columns: list[Cells]) -> np.ndarray:
        names = column_names(self)
        return np.column_stack(
            [schema.encode(columns[c], self._fields[c], names[c]) for c in self._modelled()]
        )

    def _configure(self) -> DensityEstimator:
        default = RBM() if self.sample_posterior else RBM(solver="cd", n_sweeps=2)
        template: Any = default if self.estimator is None else self.estimator
        if not isinstance(template, DensityEstimator):
            raise TypeError(f"estimator must be an RBM or a BoltzmannMachine; got {template!r}.")
        own = {"n_jobs": self.n_jobs, "random_state": self.random_state}
        params: dict[str, Any] = {name: value for name, value in own.items() if value is not None}
        kinds = {c: self._fields[c]["kind"] for c in self._modelled()}
        if isinstance(template, RBM):
            params["visible"] = list(kinds.values())
        elif others := [c for c, kind in kinds.items() if kind != "binary"]:
            raise ValueError(
                "A BoltzmannMachine has binary units alone, but column "
                f"{name_some(column_names(self)[others])} is not two-valued. Use an RBM."
            )
        return clone(template).set_params(binarize=(0, 1), **params)

    def _standardised(self, numbers: np.ndarray) -> np.ndarray:
        coding = Columns(self.estimator_._coding)
        return (numbers[:, coding.visible.gaussian.columns] - coding.centres) / coding.scales

    def _blend(self, given: np.ndarray, filled: np.ndarray) -> None:
        """Moves the RBM's Gaussian fills towards the field's, as far as the field is surer."""
        coding = Columns(self.estimator_._coding)
        means, variances = GaussianField(**self._normal).complete(self._standardised(given))
        noise = self.estimator_.variances_ / coding.scales**2
        step = (means - self._standardised(filled)) * noise / (noise + variances)
        filled[:, coding.visible.gaussian.columns] += coding.scales * step

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn a model of the rows, gaps and all.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            NaN, None, null and masked cells are gaps.
        y : ignored

        Returns
        -------
        self
        """
        check_option(self.sample_posterior, "sample_posterior", (False, True))
        with all_or_nothing(self), inside_wrapper():
            self._fit(X)
        return self

    @with_callbacks
    def _fit(self, X: Any) -> None:
        columns = self._read(X, reset=True)[1]
        self._fields = list(map(schema.choose_field, columns, column_names(self)))
        numbers = self._encode(columns) if self._modelled() else np.zeros(0)
        model, context = self._configure(), self._init_callback_context(max_subtasks=1)
        context.call_on_fit_task_begin(estimator=self, X=X)
        with context.subcontext(task_name="model").propagate_callback_context(model):
            self.estimator_: Any = model.fit(numbers) if self._modelled() else None
        self._normal: Any = None
        if self.estimator is None and 2 <= self.column_kinds_.count("gaussian") <= MAX_UNITS:
            self._normal = GaussianField.fit(self._standardised(numbers))._asdict()
        context.call_on_fit_task_end(estimator=self, X=X, reconstruction_attributes={})

    def transform(self, X: Any) -> Any:
        """Fill the gaps.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray or data frame
            A copy of X, with its own dtypes, names and index.
        """
        check_is_fitted(self)
        table, columns = self._read(X, reset=False)
        if self.estimator_ is None:
            return table.filled({})
        method = "sample" if self.sample_posterior else "marginal"
        given = self._encode(columns)
        with inside_wrapper():
            numbers = self.estimator_.complete(given, method=method)
        if self._normal and not self.sample_posterior:
            self._blend(given, numbers)
        fills = {}
        for c, filled in zip(self._modelled(), numbers.T, strict=True):
            if len(rows := np.flatnonzero(columns[c].missing)):
                fills[c] = rows, schema.decode(filled[rows], self._fields[c])
        return table.filled(fills)
