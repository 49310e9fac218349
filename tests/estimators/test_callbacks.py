"""Callbacks, validation rows and progress bars."""

import numpy as np
import oracle
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.fixes import parse_version

from skbm import (
    RBM,
    BoltzmannClassifier,
    BoltzmannImputer,
    BoltzmannMachine,
    BoltzmannOutlierDetector,
    Network,
    RBMClassifier,
)

ROUTES = parse_version(sklearn.__version__).release >= (1, 10)
MACHINES = [RBM(8, n_iter=6), BoltzmannMachine(2, n_iter=6), RBMClassifier(8, n_iter=6)]


class StopAfter(FitCallback):
    def __init__(self, n_epochs):
        self.n_epochs = n_epochs

    def setup(self, estimator, context):
        self.seen = []

    def teardown(self, estimator, context):
        self.closed = True

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.seen.append(fitted_estimator)
        return len(self.seen) == self.n_epochs


@pytest.fixture
def data(bits, digits):
    return bits[:300, 20:36], digits[1][:300] % 2


@pytest.mark.parametrize("model", MACHINES, ids=repr)
def test_a_callback_sees_each_epoch_and_can_stop_the_fit(model, data):
    model = clone(model).set_params(learning_rate_schedule="constant", random_state=0)
    short = clone(model).set_params(n_iter=2).fit(*data)
    callback = StopAfter(4)
    assert model.set_callbacks(callback).fit(*data).n_iter_ == 4
    assert_array_equal(callback.seen[1].transform(data[0]), short.transform(data[0]))
    assert callback.closed


@pytest.mark.parametrize("model", MACHINES, ids=repr)
def test_scoring_monitor(model, data):
    keyword, log = ("scoring_train", "train_scores") if ROUTES else ("scoring", "data")
    monitor = ScoringMonitor(**{keyword: {"own": lambda model, X, y: model.score(X, y)}})
    model = clone(model).set_callbacks(monitor)
    model.fit(*data) if isinstance(model, RBMClassifier) else model.fit(data[0])
    scores = [row["own"] for row in getattr(monitor.get_logs(), log) if row["task_name"] == "epoch"]
    assert len(scores) == 6
    assert_allclose(scores[-1], model.score(*data))


@pytest.mark.parametrize(
    "model",
    [
        *MACHINES,
        BoltzmannClassifier(RBM(8, n_iter=60), n_jobs=2),
        BoltzmannImputer(MACHINES[0]),
        BoltzmannOutlierDetector(MACHINES[0]),
    ],
    ids=repr,
)
def test_progress_bar_and_silence(model, data, capsys):
    clone(model).fit(*data)
    assert capsys.readouterr() == ("", "")
    clone(model).set_callbacks(ProgressBar()).fit(*data)
    lines = [line for line in capsys.readouterr().out.splitlines() if line.strip()]
    assert type(model).__name__ in lines[0]
    assert all("100%" in line for line in lines)


@pytest.mark.filterwarnings("ignore:Column .* holds a category")
def test_early_stopping_watches_the_rows_that_it_is_given(data):
    (X, y), options = data, {"n_iter": 40, "early_stopping": True, "random_state": 0}
    for model in RBM(4, **options), RBMClassifier(4, **options):
        like, unlike = (
            clone(model).fit(X, y, X_val=rows, y_val=labels).history_["validation_score"]
            for rows, labels in ((X[:99], y[:99]), (1 - X[:99], y[:99]))
        )
        assert max(like) > max(unlike)
        both = {"X_val": np.r_[X[:99], 1 - X[:99]], "y_val": np.r_[y[:99], 1 - y[:99]]}
        model.fit(X, y, **both, sample_weight_val=np.arange(198) < 99)
        assert_allclose(model.history_["validation_score"], like)
        with pytest.raises(ValueError, match=r"X_val.* 3 features"):
            model.fit(X, y, X_val=X[:, :3], y_val=y)
        with pytest.raises(TypeError, match="X_valid"):
            model.fit(X, y, X_valid=X)
    for wrapper in BoltzmannClassifier, BoltzmannImputer:
        like, unlike = (
            wrapper(RBM(4, **options)).fit(X, y, X_val=rows, y_val=y).estimators_[0].history_
            for rows in (X, 1 - X)
        )
        assert max(like["validation_score"]) > max(unlike["validation_score"]) + 3
    like, unlike = (
        BoltzmannOutlierDetector(RBM(4, **options)).fit(X, X_val=rows).estimator_.history_
        for rows in (X, 1 - X)
    )
    assert max(like["validation_score"]) > max(unlike["validation_score"]) + 3


@pytest.mark.parametrize("wrapper", [BoltzmannImputer, BoltzmannOutlierDetector])
def test_weights_that_nothing_would_read_are_refused(wrapper, data):
    with pytest.raises(TypeError, match="unexpected keyword argument 'sample_weight'"):
        wrapper().fit(data[0], sample_weight=np.ones(300))


def test_a_pipeline_may_route_validation_rows_to_a_later_step(data):
    with sklearn.config_context(enable_metadata_routing=True):
        last = HistGradientBoostingClassifier(early_stopping=True, max_iter=2)
        steps = clone(MACHINES[0]), last.set_fit_request(X_val=True, y_val=True)
        make_pipeline(*steps, transform_input=["X_val"]).fit(*data, X_val=data[0], y_val=data[1])
    assert_allclose(last.validation_score_, last.train_score_)


@pytest.mark.skipif(not ROUTES, reason="needs scikit-learn 1.10")
@pytest.mark.parametrize("model", [MACHINES[2], BoltzmannClassifier(MACHINES[0])], ids=repr)
def test_callbacks_get_weights_and_validation_rows(model, data):
    (X, y), weights = data, np.arange(300) % 3
    monitor = ScoringMonitor(scoring_train="accuracy")
    model = clone(model).set_callbacks(monitor).fit(X, y, sample_weight=weights)
    assert monitor.get_logs().train_scores[0]["accuracy"] == model.score(X, y, weights)
    with sklearn.config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(scoring_val="accuracy")
        monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        model.set_callbacks(monitor).fit(X, y, X_val=X[:50], y_val=1 - y[:50])
    assert monitor.get_logs().val_scores[0]["accuracy"] == model.score(X[:50], 1 - y[:50])


def test_verbose_shows_fits_annealing_and_ais(bits, capsys):
    RBM(30, n_iter=1, verbose=True).fit(bits).score(bits)
    net = Network(*oracle.random_weights(30, seed=0, scale=0.1))
    net.anneal(verbose=True)
    shown = capsys.readouterr().err
    assert all(f"{title}: 100%" in shown for title in ("RBM", "AIS", "Reverse AIS", "Annealing"))
    assert np.isfinite(net.log_partition(verbose=True).value)
    assert "AIS: 100%" in capsys.readouterr().err
