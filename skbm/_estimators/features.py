"""Rows as features and back: the hidden units, and then the plain features."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn import get_config
from sklearn.utils import check_array

from skbm._coding import decoding
from skbm._coding.output import as_given
from skbm._estimators.fitted import Fitted
from skbm._estimators.rows import Costs, Rows
from skbm._utils.checks import check_size
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import Workers, slices

Order = np.ndarray | slice  # of the model's hidden units, as the features list them
_SPARSE_BLOCK = 2**14  # rows whose hidden units are dense at one time


def output_library(estimator: Any) -> str:
    """What ``set_output`` chose: "default", "pandas" or "polars". There is no public way to ask."""
    chosen = getattr(estimator, "_sklearn_output_config", {})
    return chosen.get("transform", get_config()["transform_output"])


def _dtype(rows: Rows) -> type:
    return np.float32 if rows.X.dtype == np.float32 else np.float64


def _hidden(fitted: Fitted, rows: Rows, order: Order, out: np.ndarray | None = None) -> np.ndarray:
    return rows.map(
        lambda values: fitted.hidden_features(values)[:, order],
        lambda values: fitted.hidden_features(values, has_missing=True)[:, order],
        Costs(fitted.costs.complete, fitted.costs.complete)
        if fitted.encoder.rectifier
        else fitted.costs,
        (fitted.model.n_hidden,),
        _dtype(rows),
        graded=True,
        out=out,
    )


def dense_features(fitted: Fitted, rows: Rows, order: Order) -> np.ndarray:
    n_hidden = fitted.model.n_hidden
    plain = fitted.encoder.plain
    width = n_hidden + fitted.encoder.n_plain
    rows.check_result(width, _dtype(rows))
    out = np.empty((rows.X.shape[0], width), _dtype(rows))
    _hidden(fitted, rows, order, out[:, :n_hidden])
    if plain:
        ngrams = rows.parsed.ngrams(fitted.columns)
        for part in rows.chunks(0, width):
            blocks = plain.blocks(rows.X[part], None if ngrams is None else ngrams[part])
            np.concatenate(list(map(as_dense, blocks)), axis=1, out=out[part, n_hidden:])
    return out


def sparse_features(fitted: Fitted, rows: Rows, order: Order) -> sparse.csr_array:
    plain = fitted.encoder.plain
    parts = []
    assert plain
    rows.check_result(fitted.model.n_hidden + len(plain.curves.sources), _dtype(rows))
    for part in slices(rows.X.shape[0], _SPARSE_BLOCK):
        some = rows._replace(parsed=rows.parsed._replace(numbers=rows.X[part]))
        blocks = [_hidden(fitted, some, order), *plain.blocks(some.X, None)]
        parts.append(sparse.hstack(list(map(sparse.csr_array, blocks)), "csr", _dtype(rows)))
    out = sparse.vstack(parts, "csr")
    if out.nnz < 2**31:  # several of scikit-learn's solvers take no wider indices
        out.indices = out.indices.astype(np.int32, copy=False)
        out.indptr = out.indptr.astype(np.int32, copy=False)
    return out


def expected_rows(fitted: Fitted, X: Matrix, order: Order, n_jobs: int | None) -> Any:
    """What some features, or their hidden units alone, stand for."""
    model = fitted.model
    columns = fitted.columns
    encoder = fitted.encoder
    features = check_array(X, "csr", dtype=np.float64, ensure_min_features=0, input_name="X")
    n_rows, width = features.shape
    check_size(
        8 * n_rows * len(columns.sizes), f"A result for {n_rows:,} rows", "Pass them in parts."
    )
    hidden = as_dense(features[:, : model.n_hidden])
    suits = width in (model.n_hidden, model.n_hidden + encoder.n_plain)
    if encoder.rectifier and suits:
        hidden = expit(encoder.rectifier.fields(hidden))
    if not suits or not (abs(hidden - 0.5) <= 0.5).all():
        raise ValueError(
            f"X must be as transform returns it, or have its first {model.n_hidden} columns; "
            f"logistic ones are probabilities. Got shape {features.shape}."
        )
    out = np.empty((n_rows, len(columns.sizes)))
    hidden = hidden[:, np.argsort(np.arange(model.n_hidden)[order])]

    def decode(rows: slice) -> None:
        out[rows] = decoding.means(columns, model.visible_means(hidden[rows]))

    with Workers(n_jobs) as workers:
        workers.map(decode, slices(n_rows, 64))
    if encoder.plain and width > model.n_hidden:
        encoder.plain.restore(features[:, model.n_hidden :], out)
        out = columns.possible(out)
    are_means = columns.groups.all_binary and columns.is_plain
    return out if are_means else as_given(out, columns)
