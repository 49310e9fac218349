"""Data as users hold it gives the clean result, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine

from skbm import RBM, BoltzmannMachine

CODINGS = {
    "bool": lambda X: X.astype(bool),
    "int8 signs": lambda X: (2 * X - 1).astype(np.int8),
    "1 and 2": lambda X: X.astype(int) + 1,
    "0 and 255": lambda X: (255 * X).astype(np.uint8),
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "lists": lambda X: X.tolist(),
    "frame": pd.DataFrame,
    "uint8 csr": lambda X: sparse.csr_matrix(X.astype(np.uint8)),
    "bool csc": lambda X: sparse.csc_array(X.astype(bool)),
    "sparse signs": lambda X: sparse.coo_array(2 * X - 1),
}


@pytest.fixture(
    params=[RBM(12), BoltzmannMachine(4), BoltzmannMachine(4, connectivity="full")], ids=repr
)
def model(request):
    return clone(request.param).set_params(n_iter=3, random_state=0)


@pytest.mark.parametrize("coding", CODINGS)
def test_every_coding_gives_the_same_model(model, bits, coding):
    X = CODINGS[coding](bits[:300])
    coded, clean = clone(model).fit(X), model.fit(bits[:300])
    assert_array_equal(coded.components_, clean.components_)
    assert_allclose(coded.transform(X), clean.transform(bits[:300]), atol=1e-5)
    assert_allclose(coded.score_samples(X), clean.score_samples(bits[:300]))
    values = np.unique(X.toarray() if sparse.issparse(X) else X)
    assert_array_equal(coded.sample(3), values[clean.sample(3).astype(int)])


@pytest.mark.parametrize("scale", [1 / 16, 255 / 16, 1 / 255])
def test_the_scale_of_grey_levels_does_not_matter(model, digits, bits, scale):
    X, model = digits[0], model.set_params(objective="likelihood")
    scaled, raw = clone(model).fit(X * scale), clone(model).fit(X)
    assert_array_equal(scaled.components_, model.fit(bits).components_)
    assert_allclose(scaled.transform(X * scale), raw.transform(X))
    assert_allclose(raw.transform(X), model.transform(X / 16))


def test_one_extra_row_does_no_harm(bits):
    rbm = RBM(16, batch_size=100, learning_rate=0.1, n_iter=30, random_state=0)
    even, odd = (clone(rbm).fit(bits[:n]).score(bits[1400:]) for n in (1300, 1301))
    assert odd > even - 0.5 > -25


def test_rows_sorted_by_class_do_no_harm(model, digits, bits):
    model.set_params(n_iter=20)
    ordered = clone(model).fit(bits[np.argsort(digits[1])]).score(bits)
    assert ordered > model.fit(bits).score(bits) - 0.4


@pytest.mark.parametrize("chunk", [7, 64, 1000])
@pytest.mark.slow
def test_partial_fit_learns_from_chunks_of_any_size(bits, chunk):
    rbm = RBM(16, batch_size=50, random_state=0)
    for _ in range(8):
        for first in range(0, len(bits), chunk):
            assert rbm.partial_fit(bits[first : first + chunk]) is rbm
    assert rbm.score(bits) > -20.5  # independent pixels score -24.6


@pytest.mark.slow
def test_very_sparse_rows_are_learnt_without_densifying(monkeypatch):
    rng = np.random.default_rng(0)
    topics = rng.integers(20, size=6000)
    columns = (topics[:, None] * 8 + rng.integers(8, size=(6000, 5))).ravel()
    X = sparse.csr_array((np.ones(30_000), (np.arange(6000).repeat(5), columns)), (6000, 1000))
    X = (X > 0).astype(np.uint8)
    sizes, toarray = [], sparse.csr_array.toarray
    monkeypatch.setattr(
        sparse.csr_array, "toarray", lambda self: sizes.append(self.shape[0]) or toarray(self)
    )
    rbm = RBM(20, n_iter=20, random_state=0).fit(X)
    rates = X.mean(axis=0).clip(1e-9)
    independent = (rates * np.log(rates) + (1 - rates) * np.log1p(-rates)).sum()
    assert rbm.score(X) > independent + 5
    assert max(sizes, default=0) < 3000


def test_thresholds_and_probabilities(model, digits):
    X = digits[0]
    cut = clone(model).set_params(binarize=3.0).fit(X)
    assert_array_equal(cut.components_, clone(model).fit(X > 3).components_)
    model.set_params(binarize=None, n_iter=10).fit(X / 16)
    assert_allclose(model.sample(2000).mean(axis=0), X.mean(axis=0) / 16, atol=0.08)
    with pytest.raises(ValueError, match="binarize=None"):
        model.fit(X)


def test_unsuitable_data_gets_one_warning(model, bits):
    with pytest.warns(UserWarning, match="unlike units") as caught:
        clone(model).set_params(visible="binary").fit(load_wine().data)
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="far from the range"):
        model.fit(bits).transform(255 * bits)


def test_infinity_and_a_wrong_width_are_refused(model, bits):
    with pytest.raises(ValueError, match="X contains infinity"):
        model.fit(np.where(bits, np.inf, 0))
    with pytest.raises(ValueError, match="X has 5 features"):
        model.fit(bits).transform(bits[:, :5])
