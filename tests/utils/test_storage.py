"""A model that is stored and loaded is the same model."""

import io
import pickle

import joblib
import pytest
import skops.io
from numpy.testing import assert_array_equal
from stored import answers, examples

import skbm
from skbm._utils import storage

FIRST_NAMES = ["rbm", "mixed", "machine", "joint", "per_class", "blended", "imputer", "network"]
SECOND_NAMES = [*FIRST_NAMES, "table", "deep", "patches", "plain", "potts"]
NAMES = [*SECOND_NAMES, "levels", "ordered", "blanks", "outliers", "masked"]


def through_pickle(model, _):
    return pickle.loads(pickle.dumps(model))


def through_joblib(model, folder):
    joblib.dump(model, folder / "model")
    return joblib.load(folder / "model", mmap_mode="r")


def through_skops(model, _):
    data = skops.io.dumps(model)
    untrusted = skops.io.get_untrusted_types(data=data)
    assert all(name.startswith("skbm.") and name.count(".") == 1 for name in untrusted)
    return skops.io.loads(data, trusted=untrusted)


@pytest.fixture(scope="module")
def fitted():
    return examples()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("through", [through_pickle, through_joblib, through_skops])
def test_a_loaded_model_scores_and_trains_on_as_the_original(fitted, name, through, tmp_path):
    model, X, y = fitted[name]
    loaded = through(model, tmp_path)
    assert_array_equal(answers(loaded, X), answers(model, X))
    if hasattr(model, "partial_fit"):
        assert_array_equal(*(answers(each.partial_fit(X, y), X) for each in (loaded, model)))


@pytest.mark.parametrize("name", NAMES)
def test_only_public_classes_and_arrays_are_stored(fitted, name):
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add("numpy" if module.startswith("numpy") else module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(fitted[name][0]))).load()
    assert modules == {"skbm", "numpy"}


@pytest.mark.parametrize("name", NAMES)
def test_a_newer_format_is_refused(fitted, name, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", 99)
        data = pickle.dumps(fitted[name][0])
    with pytest.raises(ValueError, match=r"format 99.*Upgrade skbm"):
        pickle.loads(data)


@pytest.mark.parametrize("name", skbm.__all__)
def test_a_class_is_stored_under_its_public_path(name):
    cls = getattr(skbm, name)
    for protocol in range(2, pickle.HIGHEST_PROTOCOL + 1):
        assert b"_estimators" not in (data := pickle.dumps(cls, protocol))
        assert pickle.loads(data) is cls
