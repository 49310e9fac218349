"""``PatchRBM`` against a plain NumPy convolution."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_sample_image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skbm import PatchRBM
from skbm._models.rectifier import Rectifier


def quick(**params):
    return PatchRBM(19, n_patches=500, n_iter=2, random_state=0, **params)


@pytest.mark.filterwarnings("ignore:Rows of .* may be images")  # the checks feed noise
@parametrize_with_checks([quick()])
def test_estimator_checks(estimator, check):
    check(estimator)


def activations(model, patches, number):
    """Of the filters of one dilation."""
    own = slice(19 * number, 19 * number + 19)
    fields = patches @ model.components_[own].T + model.intercept_hidden_[own]
    if model.activation == "logistic":
        return expit(fields)
    rectifier = Rectifier(**model._rectifiers[number])
    excess = (fields - rectifier.means) / rectifier.spreads - rectifier.thresholds
    return 1.0 * (excess > 0) if model.activation == "step" else rectifier.gain * excess.clip(0)


@pytest.mark.parametrize(
    ("pooling", "activation"),
    [("auto", "logistic"), ("auto", "rectified"), ("mean", "step"), ("max", "rectified")],
)
@pytest.mark.parametrize(("shape", "blank"), [((9, 14, 1), 0.7), ((10, 7, 3), 0)])
@pytest.mark.parametrize("task_cost", [1, 5e7], ids=["in bands", "whole"])
def test_transform_is_a_pooled_convolution(
    instruction_set, pooling, activation, shape, blank, task_cost, monkeypatch
):
    monkeypatch.setattr("skbm._utils.threads.TASK_COST", task_cost)
    rng = np.random.default_rng(0)
    images = rng.random((6, *shape)) * (rng.random((6, *shape)) >= blank)
    images[0, 0, :2, 0] = 0, 1
    model = quick(image_shape=shape, pool_shape=(2, 3), pooling=pooling, activation=activation).fit(
        images
    )
    patches = np.lib.stride_tricks.sliding_window_view(images, model.patch_shape_, (1, 2, 3))
    patches = patches.reshape(*patches.shape[:3], -1)
    if shape[2] == 3:
        patches = patches - patches.mean(-1, keepdims=True)
        patches = patches / np.sqrt(patches.var(-1, keepdims=True) + 0.02)
    chances, expected = activations(model, patches, 0), []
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


def test_a_signal_is_pooled_over_dilated_patches(instruction_set):
    signals = np.random.default_rng(0).random((6, 42, 2))
    signals[0, :2, 0] = 0, 1
    model = quick(image_shape=(1, 42, 2), patch_size=5, dilations=[1, 3, 7], activation="rectified")
    found, expected = model.fit_transform(signals) * model.scale_ + model.mean_, []
    for number, dilation in enumerate([1, 3, 7]):
        steps = (np.arange(42)[:, None] + dilation * np.arange(-2, 3)).clip(0, 41)
        expected.append(activations(model, signals[:, steps].reshape(6, 42, -1), number).mean(1))
    assert_allclose(found, np.sqrt(np.hstack(expected)), atol=1e-4)


def test_any_way_of_holding_the_images_gives_the_same_features(digits):
    X = digits[0][:200]
    model = pickle.loads(pickle.dumps(quick().fit(X)))
    for other in X.reshape(-1, 8, 8), np.uint8(X), sparse.csr_array(X), 255 - 10 * X:
        assert_allclose(quick().fit_transform(other), model.transform(X), atol=1e-3)
    assert_array_equal(quick(n_jobs=2).fit_transform(X), model.transform(X))


def test_defaults_beat_pixels(digits):
    X, y = digits
    models = (make_pipeline(PatchRBM(random_state=seed), LogisticRegression()) for seed in range(5))
    assert np.mean([each.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for each in models]) > 0.975


def test_signals_are_told_apart_by_a_burst_anywhere():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    time = np.arange(100) - rng.uniform(20, 80, (600, 1))
    X = np.sin(time * (0.6 + 0.6 * y[:, None])) * (abs(time) < 12) + rng.normal(0, 0.3, (600, 100))
    model = make_pipeline(
        PatchRBM(32, image_shape=(100,), n_patches=20_000, random_state=0), LogisticRegression()
    )
    assert model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.95


def test_flat_rows_are_read_by_what_they_show(digits):
    walks = np.random.default_rng(0).normal(size=(30, 256)).cumsum(axis=1)
    photo = load_sample_image("china.jpg")[:400, :400].reshape(20, 20, 20, 20, 3).swapaxes(1, 2)
    cases = {
        (1, 256, 1): walks,
        (1, 251, 1): walks[:, :251],
        (8, 8, 1): digits[0],
        (20, 20, 3): photo.reshape(400, -1),
    }
    for shape, X in cases.items():
        assert quick().fit(X).image_shape_ == shape
    for X in np.diff(walks, prepend=0), photo[..., :15, 0].reshape(400, -1):
        with pytest.warns(UserWarning, match="may be images or signals"):
            quick().fit(X)
    with pytest.warns(UserWarning, match="If it holds signals"):
        quick().fit(walks.reshape(10, 3, 256))


def test_bad_shapes_are_named():
    with pytest.raises(ValueError, match=r"Rows of 50 values fit no image.*Pass image_shape"):
        quick(image_shape=(7, 7)).fit(np.ones((3, 50)))
    for n_channels in 1, 3:
        with pytest.raises(ValueError, match="channels must come last"):
            quick().fit(np.ones((3, n_channels, 8, 8)))
    with pytest.raises(ValueError, match="patch_size=9 does not fit"):
        quick(patch_size=9).fit(np.ones((3, 8, 8)))
    with pytest.raises(ValueError, match=r"images of shape \(4, 16\)"):
        quick().fit(np.ones((3, 8, 8))).transform(np.ones((3, 4, 16)))
    with pytest.raises(ValueError, match=r"images of shape \(8, 8\)"):
        quick(image_shape=(4, 16)).fit(np.ones((3, 8, 8)))


def test_large_photographs_stay_in_their_own_dtype():
    X = np.random.default_rng(0).integers(256, size=(3, 1200, 1200, 3), dtype=np.uint8)
    peaks = []
    for _ in range(2):  # the interpreter may grow a table of its own during one of them
        tracemalloc.start()
        quick(patch_size=2).fit_transform(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert min(peaks) < 3 * X.nbytes
