"""``PatchRBM`` against a plain NumPy convolution."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skbm import PatchRBM


def quick(**params):
    return PatchRBM(19, n_patches=500, n_iter=2, random_state=0, **params)


@parametrize_with_checks([quick()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("pooling", ["auto", "mean", "max"])
@pytest.mark.parametrize(("shape", "blank"), [((9, 14, 1), 0.7), ((10, 7, 3), 0), ((1, 41, 2), 0)])
def test_transform_is_a_pooled_convolution(instruction_set, pooling, shape, blank):
    rng = np.random.default_rng(0)
    images = rng.random((6, *shape)) * (rng.random((6, *shape)) >= blank)
    images[0, 0, :2, 0] = 0, 1
    model = quick(image_shape=shape, pool_shape=(2, 3), pooling=pooling).fit(images)
    model.components_ = rng.normal(size=model.components_.shape)
    patches = np.lib.stride_tricks.sliding_window_view(images, model.patch_shape_, (1, 2, 3))
    patches = patches.reshape(*patches.shape[:3], -1)
    if shape[2] == 3:
        patches = patches - patches.mean(-1, keepdims=True)
        patches = patches / np.sqrt(patches.var(-1, keepdims=True) + 0.002)
    chances, expected = expit(patches @ model.components_.T + model.intercept_hidden_), []
    for cell in np.ndindex(model.pool_shape_):
        sizes = zip(cell, model.pool_shape_, chances.shape[1:3], strict=True)
        far = [abs((np.arange(n) + 0.5) * count / n - k - 0.5) for k, count, n in sizes]
        if pooling == "max":
            expected.append(chances[:, np.outer(far[0] <= 0.5, far[1] <= 0.5)].max(axis=1))
        else:
            shares = np.outer(*((1 - each).clip(0) for each in far))
            expected.append(np.einsum("nyxf,yx->nf", chances, shares / shares.sum()))
    expected = np.hstack(expected) ** (0.5 if pooling == "auto" else 1)
    assert_allclose(model.transform(images) * model.scale_ + model.mean_, expected, atol=1e-4)


def test_any_way_of_holding_the_images_gives_the_same_features(digits):
    X = digits[0][:200]
    model = pickle.loads(pickle.dumps(quick().fit(X)))
    for other in X.reshape(-1, 8, 8), np.uint8(X), sparse.csr_array(X), 255 - 10 * X:
        assert_allclose(quick().fit_transform(other), model.transform(X), atol=1e-3)
    assert_array_equal(quick(n_jobs=2).fit_transform(X), model.transform(X))


def test_defaults_beat_pixels(digits):
    X, y = digits
    model = make_pipeline(PatchRBM(random_state=0), LogisticRegression())
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.975


def test_signals_are_told_apart_by_a_burst_anywhere():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    time = np.arange(100) - rng.uniform(20, 80, (600, 1))
    X = np.sin(time * (0.6 + 0.6 * y[:, None])) * (abs(time) < 12) + rng.normal(0, 0.3, (600, 100))
    model = make_pipeline(
        PatchRBM(32, image_shape=(100,), n_patches=20_000, random_state=0), LogisticRegression()
    )
    assert model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


def test_bad_shapes_are_named():
    with pytest.raises(ValueError, match=r"Rows of 50 values fit no image.*Pass image_shape"):
        quick().fit(np.ones((3, 50)))
    with pytest.raises(ValueError, match="channels must come last"):
        quick().fit(np.ones((3, 3, 8, 8)))
    with pytest.raises(ValueError, match="patch_size=9 does not fit"):
        quick(patch_size=9).fit(np.ones((3, 64)))
    with pytest.raises(ValueError, match=r"images of shape \(4, 16\)"):
        quick().fit(np.ones((3, 64))).transform(np.ones((3, 4, 16)))
