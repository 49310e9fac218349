"""A default fit does not diverge, checks its own samples, and mends or refuses what is wrong."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, BoltzmannMachine, PottsMachine, RBMClassifier
from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._models.units.units import Units
from skbm._modes.audit import Expectations
from skbm._modes.ending import Ending
from skbm._modes.profile import Profile
from skbm._training import restarts
from skbm._training.run import Run
from skbm._utils.threads import SERIAL


def votes(n_votes=400, n_members=80):
    """Two parties with defectors between them, and votes on which nearly all agree."""
    rng = np.random.default_rng(3)
    stances = rng.normal(np.resize([-1, 1], n_members), 0.3)
    cuts, sharpness = rng.normal(0, 0.7, (n_votes, 1)), rng.uniform(2, 12, (n_votes, 1))
    fields = rng.choice([-1, 1], (n_votes, 1)) * sharpness * (stances - cuts)
    fields[::4] = 6
    return (rng.random(fields.shape) < expit(fields)).astype(int)


def blobs():
    rng = np.random.default_rng(0)
    return rng.normal(0, 5, (8, 6))[np.arange(800) % 8] + rng.normal(0, 0.3, (800, 6))


@pytest.mark.parametrize("n_chains", [1, 3, 32, 100, 1024])
def test_every_chain_restarts_once_in_its_life(n_chains):
    life = max(n_chains // 16, 4) * 16
    turns = [restarts.due_chains(n_chains, update) for update in range(0, life, restarts.INTERVAL)]
    assert_array_equal(np.sort(np.concatenate(turns)), np.arange(n_chains))


@pytest.mark.parametrize("solver", ["pcd", "tempering"])
@pytest.mark.parametrize("kind", [RBM, BoltzmannMachine])
def test_chains_return_to_a_mode_that_they_have_lost(kind, solver):
    """All off and all on are both deep, and every chain is put at all off."""
    X = np.tile([[0], [1]], (64, 12))
    model = kind(4, solver=solver, optimizer="sgd", n_chains=8, batch_size=16, random_state=0)
    model.set_params(learning_rate=0.3, learning_rate_schedule="constant", alpha=0)
    for _ in range(30):
        model.partial_fit(X)
    model._training["learner"]["chains"][:] = False
    model.set_params(learning_rate=1e-9).partial_fit(np.ones((16 * 64, 12), int))
    assert model._training["learner"]["chains"][:: 1 if solver == "pcd" else 16].any()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_samples_of_votes_have_their_means(seed):
    X = votes()
    drawn = RBM(32, random_state=seed).fit(X).sample(2000)
    assert abs(drawn.mean(axis=0) - X.mean(axis=0)).mean() < 0.06
    assert_allclose(*((rows.mean(axis=1) > 0.9).mean() for rows in (drawn, X)), atol=0.1)


def test_the_audit_sees_a_mode_far_from_every_row():
    """The rows are nearly all off. All on is e^3 times as likely, and no chain could get there."""
    n, visible = 30, Units.of_bits(30)
    rows = (np.random.default_rng(0).random((500, n)) < expit(-3)).astype(np.float32)
    modes = Modes(visible, np.ones(1), np.full((1, n), expit(-3)))
    biases, base = (np.full(n, -3.0), np.array([3 - 3.0 * n])), np.full(n + 1, -3.0)
    model = LayeredModel(np.full((n, 1), 6.0), *biases, base, visible, modes)
    profile = Profile.of(rows, np.ones(500), rows.mean(axis=0), sparse.eye_array(n, format="csr"))
    expected = Expectations(is_short=False, has_room=True, if_skewed="", if_faint=None)
    ending = Ending(profile, False, 1e6, expected, 0, -np.inf)
    assert "Samples lie" in ending.run(model, SERIAL)[2].trouble.problem
    model = LayeredModel(model.weights, biases[0], biases[1] - 20, base, visible, modes)
    assert ending.run(model, SERIAL)[2].trouble is None


def test_a_fit_for_features_refuses_samples_between_its_clusters():
    X = blobs()
    model = RBM(random_state=0).fit(X, X[:, 0] > 0)
    for call in model.sample, lambda: model.score(X):
        with pytest.raises(ValueError, match=r"empty space.*objective='likelihood'"):
            call()
    assert model.fidelity_["stray_share"] > 0.25
    assert len(model.transform(X)) == len(X)


def test_a_fit_of_a_chosen_length_only_warns():
    X = blobs()
    model = RBM(n_iter=20, random_state=0).fit(X, X[:, 0] > 0)
    with pytest.warns(ConvergenceWarning, match="empty space.*objective='likelihood'"):
        assert np.isfinite(model.free_energy(X)).all()


def test_a_rare_amount_beside_a_rare_category_digs_no_mode():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600), "g": rng.choice(["a", "b"], 600), "award": 0.0})
    X.loc[:2, ["g", "award"]] = "c", 500.0
    rbm = RBM(4, visible={"award": "ordinal"}, alpha=0.01, random_state=0).fit(X)
    rare, usual = rbm.free_energy(X[:3]), rbm.free_energy(X[3:])
    assert rare.min() > np.median(usual)


def answers(n_rows):
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 16))
    return pd.DataFrame(np.digitize(traits, [-1.2, 0, 0.8, 1.6])).add_prefix("q")


@pytest.mark.slow
def test_held_out_rows_strengthen_the_penalty_of_a_small_noisy_table():
    train, test = answers(2300)[:300], answers(2300)[300:]
    chosen, usual = (RBM(alpha=alpha, random_state=0).fit(train) for alpha in ("auto", 1.5 / 300))
    assert chosen.alpha_ > 2 * usual.alpha_
    assert chosen.score(test) > usual.score(test) + 0.3


def test_huge_weights_leave_a_penalty():
    X = answers(200)
    alphas = [RBM(2, n_iter=1).fit(X, sample_weight=np.full(200, w)).alpha_ for w in (1, 5, 1e9)]
    assert_allclose(alphas, 1.5 / np.array([200, 1000, 10_000]))


def test_a_score_does_not_change_what_is_learnt_next():
    X = load_digits().data[:300]
    seen = RBM(8, n_iter=100, random_state=0).fit(X)
    unseen = copy.deepcopy(seen)
    seen.score(X)
    assert_array_equal(seen.partial_fit(X).components_, unseen.partial_fit(X).components_)


def test_an_edit_of_the_finished_biases_is_trained_on():
    X = load_digits().data[:300]
    edited = RBM(8, n_iter=100, random_state=0).fit(X)
    plain = copy.deepcopy(edited)
    edited.intercept_visible_[3] += 5
    found, usual = (m.set_params(learning_rate=1e-9).partial_fit(X) for m in (edited, plain))
    assert_allclose(
        found.intercept_visible_ - usual.intercept_visible_, 5 * np.eye(64)[3], atol=1e-4
    )


@pytest.mark.parametrize("model", [RBM(4, n_iter=3), RBMClassifier(4, n_iter=3)], ids=repr)
def test_dir_and_the_display_compute_nothing(model):
    model = copy.copy(model).set_params(random_state=0).fit(*load_digits(return_X_y=True))
    before = pickle.dumps(model)
    assert "intercept_visible_" in dir(model)
    assert "components_" in model._repr_html_()
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (RBM(solver="cd", n_chains=5), "n_chains"),
        (BoltzmannMachine(solver="exact", n_sweeps=5), "n_sweeps"),
        (BoltzmannMachine(solver="pcd", schedule=[(1, 5)]), "schedule"),
        (BoltzmannMachine(schedule=[(1, 5)], n_sweeps=5), "n_sweeps"),
        (BoltzmannMachine(0, solver="pseudolikelihood", n_chains=5), "n_chains"),
        (RBMClassifier(objective="discriminative", generative_weight=0.1), "generative_weight"),
        (RBMClassifier(objective="generative", dropout=0.1), "dropout"),
        (PottsMachine(solver="pseudolikelihood", n_sweeps=5), "n_sweeps"),
        (PottsMachine(solver="pseudolikelihood", target_pearson=0.9), "target_pearson"),
    ],
    ids=repr,
)
def test_a_parameter_that_would_be_ignored_is_refused(model, name):
    X = np.random.default_rng(0).integers(2, size=(30, 4))
    with pytest.raises(ValueError, match=f"Leave {name} at"):
        model.fit(X, np.arange(30) % 2)


def test_the_automatic_solver_uses_what_is_given():
    X = np.random.default_rng(0).integers(2, size=(30, 4))
    assert BoltzmannMachine(2, n_iter=1).fit(X).solver_ == "exact"
    assert BoltzmannMachine(2, n_iter=1, n_sweeps=3).fit(X).solver_ == "pcd"
    assert RBM(2, n_iter=1).fit(X, X[:, 0]).solver_ == "cd"
    assert RBM(2, n_iter=1, n_chains=5).fit(X, X[:, 0]).n_chains_ == 5


def test_binarize_is_refused_beside_labels():
    X = pd.DataFrame({"size": np.arange(40.0), "pet": ["cat", "dog"] * 20})
    with pytest.raises(ValueError, match=r"'pet'.*Leave binarize at"):
        RBM(binarize=3.0).fit(X)


@pytest.mark.slow
def test_training_on_fills_in_a_mode_far_from_every_row():
    """Tight Gaussian clusters dig such a mode, which then holds all of the weight."""
    rng = np.random.default_rng(14)
    centres, noise = rng.normal(size=(14, 53)), 0.24
    X = centres[rng.integers(14, size=2500)] + noise * rng.normal(size=(2500, 53))
    truth = -np.log(14) - 53 * np.log(2 * np.pi * np.e * noise**2) / 2
    assert RBM(visible="gaussian", random_state=0).fit(X[:2000]).score(X[2000:]) > truth - 1


def test_chains_that_are_sent_to_the_samples_fill_in_a_false_mode(monkeypatch):
    """The first attempt is given a deep mode at all on, and only a little more training."""
    X = (np.random.default_rng(0).random((2000, 30)) < 0.05).astype(int)
    X[:, 1] = X[:, 0]
    outcome, lengths = Run.result, []

    def with_false_mode(run):
        model, memory = outcome(run)
        lengths.append(run.plan.n_iter)
        if len(lengths) == 1:
            model.weights[:, 0], model.hidden_bias[0] = 6, -85
        return model, memory

    monkeypatch.setattr(Run, "result", with_false_mode)
    drawn = RBM(4, random_state=0).fit(X).sample(500)
    assert_allclose(drawn.mean(), 0.05, atol=0.01)
    assert len(lengths) == 2
    assert lengths[1] < lengths[0] / 3
