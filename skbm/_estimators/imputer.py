"""``BoltzmannImputer``: imputes the missing values of an ordinary table."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skbm._coding.kinds import kinds_by_column, read_visible
from skbm._coding.parsing import cells_at, find_places
from skbm._coding.survey import Survey
from skbm._estimators.boltzmann_machine import BoltzmannMachine
from skbm._estimators.callbacks import hook_arguments
from skbm._estimators.density import DensityEstimator, machine_for
from skbm._estimators.features import output_library
from skbm._estimators.fitted import next_rng
from skbm._estimators.stored import StoredEstimator
from skbm._frames import fields, writing
from skbm._frames.cells import Cells, as_table, read_cells
from skbm._frames.schema import Schema, warn_of_columns, warn_of_title
from skbm._training.recipes import brief_fit
from skbm._utils.advice import inside_wrapper
from skbm._utils.checks import Seed, check_count, check_option, check_seed
from skbm._utils.validation import all_or_nothing, column_names, naming_validation_rows


def _as_dense_table(X: Any) -> Any:
    if sparse.issparse(X):
        raise TypeError(
            "X is sparse, which the imputer does not take. Pass X.toarray(), or use RBM.complete."
        )
    return as_table(X)


class BoltzmannImputer(
    CallbackSupportMixin, OneToOneFeatureMixin, TransformerMixin, StoredEstimator
):
    """Imputes the missing values of an array or a data frame, from a model of its rows.

    Two-valued columns become binary units, text and unordered categories categorical ones, and
    numbers, times and ordered categories ordinal ones. An imputed value is one that
    its column could hold, with the same step. It may lie beyond the observed range, where the other
    columns say that the missing values do.

    Labels of under 5 rows are pooled. They inform the other columns, but are never imputed.
    A column that is empty, that looks like an identifier, or that holds mixed types is left as it
    is, with a warning.

    Parameters
    ----------
    estimator : RBM or BoltzmannMachine, optional
        Cloned, with ``visible`` and ``binarize`` set to suit the columns. The default is
        ``BoltzmannMachine()``, with 64 hidden units and a short fit for a table that has numbers.
    sample_posterior : bool, default=False
        Whether to draw each missing value rather than take its likeliest value or mean. Each call
        of ``transform`` then gives a new imputation, in a sequence that ``fit`` restarts.
    n_models : int, default=10
        With ``sample_posterior``, successive calls take turns among so many models, each fitted
        to a bootstrap of the rows. That puts the model's own uncertainty into the imputations, as
        Rubin's rules need. 1 fits the rows as they are.
    visible : str, list or dict, default="auto"
        The kinds of unit. "auto" chooses them from the columns, as in :class:`RBM`.
    missing_values : number or str, default=np.nan
        A value that marks a missing cell, besides NaN and the nulls.
    add_indicator : bool, default=False
        Whether to append a column of flags for each column with missing values in ``fit``.
    keep_empty_features : bool, optional
        For a column that had no values in ``fit``: True fills it with 0, and False drops it.
    verbose : int or bool, default=0
        Whether to show progress bars.
    n_jobs : int, optional
        Threads, or -1 for one per core. It never changes a result.
    random_state : int, RandomState or Generator, optional
        If it is None, a seed that ``estimator`` has is used.

    Attributes
    ----------
    estimator_ : RBM or BoltzmannMachine
        Fitted to the coded columns. None if no column could be used.
    estimators_ : list of estimators
        That one, and the other bootstrap models.
    column_kinds_ : list of str
        "binary", "categorical", "ordinal", "gaussian" or "skipped".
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

    __metadata_request__fit: ClassVar = {"X_val": True}  # see VALIDATION_REQUESTS

    def __init__(
        self,
        estimator: DensityEstimator | None = None,
        *,
        sample_posterior: bool = False,
        n_models: int = 10,
        visible: str | Sequence[str] | Mapping[Any, str] = "auto",
        missing_values: Any = np.nan,
        add_indicator: bool = False,
        keep_empty_features: bool | None = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.sample_posterior = sample_posterior
        self.n_models = n_models
        self.visible = visible
        self.missing_values = missing_values
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features
        self.verbose = verbose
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

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that ``transform`` returns.

        Parameters
        ----------
        input_features : array-like of str, optional

        Returns
        -------
        ndarray of str
        """
        names = super().get_feature_names_out(input_features)
        flags = [f"missingindicator_{name}" for name in names[self._flagged]]
        return np.array([*np.delete(names, self._dropped), *flags], object)

    def _read(self, X: Any) -> tuple[Any, list[int], list[Cells | None]]:
        table = _as_dense_table(X)
        places = find_places(self, table, self._schema.skipped)
        columns = cells_at(table, places)
        return table, places, [cells and cells.without(self.missing_values) for cells in columns]

    @property
    def _schema(self) -> Schema:
        return Schema(self._fields, column_names(self).tolist(), {})

    def _encode(self, columns: Sequence[Cells | None], warn: bool = True) -> np.ndarray:
        numbers, _ = self._schema.encode(columns, warn)
        return np.delete(numbers, self._schema.skipped, axis=1)

    def _choose_field(self, cells: Cells, name: Any, wanted: str) -> fields.Choice:
        if cells.missing.all() and self.keep_empty_features is not None:
            return fields.Choice(fields.SKIPPED)
        weights = np.ones(len(cells.missing))
        return fields.choose_field(cells, weights, name, wanted, self.n_features_in_)

    def _fit_fields(self, columns: list[Cells]) -> None:
        """Imputing needs the values themselves, so numbers are never grey levels or counts."""
        names = column_names(self)
        choices = list(map(self._choose_field, columns, names, read_visible(self.visible, names)))
        warn_of_columns(choices, names.tolist(), "is left as it is, not imputed")
        self._fields = [choice.field for choice in choices]
        numbers, _ = self._schema.encode(columns, warn=False)
        survey = Survey(numbers, np.arange(len(numbers)), np.ones(len(numbers)))
        kinds = kinds_by_column(self._schema.kinds, survey)
        self._fields = [own | {"kind": kind} for own, kind in zip(self._fields, kinds, strict=True)]

        empty = [c for c, cells in enumerate(columns) if cells.missing.all()]
        incomplete = [c for c, cells in enumerate(columns) if cells.missing.any()]
        keeps_empty = self.keep_empty_features
        self._zeroed = empty if keeps_empty else []
        self._dropped = [] if keeps_empty or keeps_empty is None else empty
        self._flagged = incomplete if self.add_indicator else []

    def _configure(self, n_rows: int, n_models: int) -> Any:
        kinds = [kind for kind in self.column_kinds_ if kind != "skipped"]
        if "ordinal" in kinds:
            default = BoltzmannMachine(**brief_fit(n_rows, max(n_models, 1)))
        else:
            default = BoltzmannMachine()
        fixed = {"visible": kinds, "binarize": "auto", "passthrough": False, "missing": "latent"}
        return machine_for(self, default, **fixed)

    def fit(self, X: Any, y: object = None, *, X_val: Any = None, **params: Any) -> Self:
        """Learn a model of the rows, incomplete ones included.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            NaN, None, null and masked cells are missing.
        y : ignored
        X_val : optional
            Held-out rows for the machine's ``early_stopping``.
        **params
            With metadata routing, these and ``X_val`` go to the callbacks that ask for them.

        Returns
        -------
        self
        """
        check_option(self.sample_posterior, "sample_posterior", (False, True))
        check_option(self.add_indicator, "add_indicator", (False, True))
        check_option(self.keep_empty_features, "keep_empty_features", (None, False, True))
        check_count(self.n_models, "n_models")
        with all_or_nothing(self), inside_wrapper():
            self._fit(X, X_val, params)
        return self

    @with_callbacks
    def _fit(self, X: Any, X_val: Any, params: dict[str, Any]) -> None:
        told = hook_arguments(self, "fit", X, None, params | {"X_val": X_val})
        table = _as_dense_table(X)
        validate_data(self, table, skip_check_array=True)
        columns = [cells.without(self.missing_values) for cells in read_cells(table)]
        warn_of_title(table, column_names(self).tolist())
        self._fit_fields(columns)
        n_models = self.n_models if self.sample_posterior else 1
        if len(self._schema.skipped) == len(columns):
            n_models = 0
        template = self._configure(table.shape[0], n_models)
        held_out = None
        if X_val is not None and n_models and template.early_stopping:
            with naming_validation_rows():
                _, _, cells = self._read(X_val)
                held_out = self._encode(cells)
        context = self._init_callback_context(max_subtasks=max(n_models, 1))
        context.call_on_fit_task_begin(**told.begin)
        rng = check_seed(template.random_state)
        numbers = self._encode(columns, warn=False) if n_models else np.zeros(0)
        self._seeds = {"sample": int(rng.integers(2**62)), "samples_drawn": 0}
        self.estimators_: list[Any] = []
        for _ in range(n_models):
            model = clone(template)
            weights = None
            if n_models > 1:  # Rubin's Bayesian bootstrap, which leaves no category out
                weights = rng.dirichlet(np.ones(len(numbers)))
                model.set_params(random_state=int(rng.integers(2**31)))
            with context.subcontext(task_name="model").propagate_callback_context(model):
                self.estimators_.append(model.fit(numbers, sample_weight=weights, X_val=held_out))
        first: Any = self.estimators_[0] if n_models else None
        self.estimator_ = first
        context.call_on_fit_task_end(**told.end, reconstruction_attributes={})

    def transform(self, X: Any) -> Any:
        """Impute the missing values.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray or data frame
            A copy of X, with its own index and the columns in the order of ``fit``. A dtype
            widens where an imputed value needs it.
        """
        check_is_fitted(self)
        table, places, columns = self._read(X)
        schema = self._schema
        n_rows = table.shape[0]
        numbers = np.zeros((n_rows, len(columns)))
        if self.estimator_ is not None:
            modelled = np.delete(np.arange(len(columns)), schema.skipped)
            numbers[:, modelled] = self._complete(self._encode(columns))
        own = [fields.NUMBERS if c in self._zeroed else f for c, f in enumerate(schema.fields)]
        table = schema._replace(fields=own).impute(table, places, columns, numbers)
        library = output_library(self)
        flagged = [columns[c] for c in self._flagged]
        flags = [cells.missing if cells else np.ones(n_rows, bool) for cells in flagged]
        parts: list[Any] = [*np.delete(places, self._dropped).tolist(), *flags]
        return writing.assembled(table, parts, self.get_feature_names_out().tolist(), library)

    @inside_wrapper()
    def _complete(self, given: np.ndarray) -> np.ndarray:
        modelled = [field for field in self._fields if field["kind"] != "skipped"]
        pooled = self._schema._replace(fields=modelled).having("n_pooled")
        if self.sample_posterior:
            model = self.estimators_[self._seeds["samples_drawn"] % len(self.estimators_)]
            return model._complete(given, "sample", next_rng(self._seeds, None), pooled)
        return self.estimator_._complete(given, "marginal", None, pooled)
