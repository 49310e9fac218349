"""Programs that follow the released manuals. Add to them, and never edit them."""

import functools
import itertools
import re

import dimod
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logsumexp
from sklearn.neural_network import BernoulliRBM

import skbm
import skbm.dimod
from skbm import plot

TRAINING = (
    "learning_rate learning_rate_schedule batch_size n_iter n_sweeps n_chains optimizer alpha "
    "l1_ratio early_stopping validation_fraction binarize warm_start n_jobs verbose random_state"
)
FITTED = (
    "components_ intercept_visible_ intercept_hidden_ history_ n_iter_ solver_ optimizer_ alpha_ "
    "learning_rate_ batch_size_ n_sweeps_ n_chains_ n_features_in_ feature_names_in_ "
    "feature_slices_ transform(X) get_feature_names_out() score_samples(X) score(X y sample_weight)"
)
DENSITY = (
    f"fit(X y sample_weight) partial_fit(X y sample_weight) {FITTED} inverse_transform(X) network_ "
    "pseudo_log_likelihood(X y) sample(n_samples * random_state) complete_proba(X) "
    "complete(X * method random_state) log_partition().stderr"
)
CLASSIFIER = (
    "predict(X) predict_proba(X) predict_log_proba(X) classes_ score_samples(X) "
    "sample(n_samples y * random_state)"
)
# Each way to make an object, and what a program may then do with it.
RELEASED = {
    f"RBM(n_components * solver visible sparsity {TRAINING})": (
        f"{DENSITY} from_sklearn(fitted) h_samples_ variances_ free_energy(X) "
        "gibbs(v * random_state)"
    ),
    f"BoltzmannMachine(n_components * connectivity solver schedule {TRAINING})": (
        f"{DENSITY} inference_"
    ),
    "RBMClassifier(n_components * objective generative_weight dropout class_weight unlabeled "
    f"visible sparsity {TRAINING})": (
        f"fit(X y sample_weight) partial_fit(X y classes sample_weight) {FITTED} {CLASSIFIER} "
        "label_components_ intercept_label_ variances_"
    ),
    "BoltzmannClassifier(estimator * class_weight n_jobs random_state)": (
        f"fit(X y sample_weight) {CLASSIFIER} estimators_ offsets_ class_log_prior_"
    ),
    "BoltzmannImputer(estimator * sample_posterior n_jobs random_state)": (
        "fit(X y) transform(X) estimator_ column_kinds_ get_feature_names_out()"
    ),
    "Network(weights biases * spin offset)": (
        "weights biases n_units spin offset labels energy(states) from_qubo(Q) hopfield(patterns) "
        "from_bqm(bqm) to_bqm() sample(n_samples * clamp temperature random_state n_jobs)"
    ),
    "network.enumerate(* clamp temperature)": "marginal(units) states energies probabilities",
    "network.log_partition(* method=exact base_rates random_state n_jobs verbose)": (
        "value stderr method reverse __float__()"
    ),
    "network.run_chains(n_chains n_draws * burn_in thin clamp initial temperature method=gibbs "
    "random_state n_jobs)": (
        "states energies rhat ess energy_rhat energy_ess temperatures swap_rates converged"
    ),
    "network.anneal(schedule * n_reads n_sweeps clamp initial rule trace random_state n_jobs "
    "verbose)": "states energies schedule trace best_state best_energy",
    "dimod.BoltzmannSampler()": (
        "parameters properties sample(bqm * beta_range num_reads num_sweeps num_sweeps_per_beta "
        "beta_schedule_type seed interrupt_function beta_schedule initial_states randomize_order "
        "initial_states_generator proposal_acceptance_criteria fixed_variables n_jobs).first"
    ),
    "plot.CouplingDisplay(network * names n_visible)": (
        "plot(ax).im_ ax_ figure_ from_estimator(estimator * ax)"
    ),
    "plot.HistoryDisplay(history)": "plot(ax).line_ from_estimator(estimator * ax)",
    "plot.EnergyDisplay(energies * temperatures title)": "plot(ax).lines_ from_result(result * ax)",
    "plot.WeightsDisplay(weights * image_shape n_columns)": (
        "plot(ax).im_ from_estimator(estimator * n_units image_shape n_columns ax)"
    ),
    "plot.SamplesDisplay(rows * image_shape n_columns)": (
        "plot(ax).im_ from_estimator(estimator n_samples * image_shape n_columns ax) "
        "from_completion(estimator X * image_shape ax)"
    ),
}


@functools.cache
def arguments():
    bits, weights = np.eye(4).repeat(3, axis=0), 1 - np.eye(4)
    X, network = pd.DataFrame(bits, columns=list("abcd")), skbm.Network(weights)
    estimator = skbm.RBM(4, n_iter=3).fit(X)
    unset = (
        "sparsity class_weight unlabeled clamp initial base_rates interrupt_function ax schedule "
        "beta_schedule initial_states fixed_variables"
    )
    auto = "solver optimizer binarize generative_weight"
    off = "early_stopping warm_start verbose sample_posterior spin randomize_order"
    counts = (
        "n_components batch_size n_iter n_sweeps n_chains n_draws n_reads n_units n_columns "
        "num_reads num_sweeps burn_in"
    )
    ones = "n_jobs random_state seed thin temperature offset units num_sweeps_per_beta n_visible"
    shares = "learning_rate alpha l1_ratio validation_fraction dropout"
    groups = {unset: None, auto: "auto", off: False, counts: 4, ones: 1, shares: 0.1}
    return {name: value for names, value in groups.items() for name in names.split()} | {
        **dict.fromkeys(["X", "v"], X),
        **dict.fromkeys(["states", "patterns", "rows"], bits),
        **dict.fromkeys(["weights", "Q", "energies"], weights),
        **dict.fromkeys(["biases", "names", "temperatures"], np.arange(4)),
        **{"y": np.arange(12) % 2, "classes": [0, 1], "sample_weight": np.ones(12)},
        **{"estimator": estimator, "history": estimator.history_, "network": network},
        **{"fitted": BernoulliRBM(2).fit(bits), "result": network.anneal(trace=True)},
        **{"bqm": dimod.generators.ran_r(1, 4), "beta_range": (0.1, 2), "n_samples": 12},
        **{"learning_rate_schedule": "constant", "visible": "binary", "connectivity": "full"},
        **{"objective": "hybrid", "method": "map", "rule": "gibbs", "trace": True, "title": "A"},
        **{"beta_schedule_type": "linear", "initial_states_generator": "random"},
        **{"proposal_acceptance_criteria": "Gibbs", "image_shape": (2, 2)},
    }


def follow(target, path, by_name):
    """The names before a star may be given by position."""
    for name, call in re.findall(r"(\w+)(\(.*?\))?", path):
        target = arguments()[name] if name == "network" else getattr(target, name)
        if call:
            first, _, rest = call[1:-1].partition("*")
            named = [word.partition("=") for word in (first * by_name + " " + rest).split()]
            target = target(
                *(arguments()[word] for word in first.split() if not by_name),
                **{word: value or arguments()[word] for word, _, value in named},
            )
    return target


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("maker", RELEASED, ids=lambda maker: maker.split("(")[0])
def test_a_released_program_runs(maker, by_name):
    plt.switch_backend("agg")
    assert (skbm.plot, bool(skbm.__version__)) == (plot, True)
    made = follow(skbm, maker, by_name)
    for use in re.findall(r"\w+(?:\(.*?\))?(?:\.\w+)?", RELEASED[maker]):
        assert follow(made, use, by_name) is not None
    plt.close("all")


# A program for each public class, on rows whose truth is known.

RNG = np.random.default_rng(0)
COIN = RNG.integers(2, size=300)
# Four noisy copies of one coin, and then a coin of its own.
TWINS = np.c_[COIN[:, None] ^ (RNG.random((300, 4)) < 0.05), RNG.integers(2, size=300)]
USUAL_AND_ODD = np.array([[1, 1, 1, 1, 0], [1, 0, 1, 0, 0]])
HALF_KNOWN = np.array([[np.nan, 1, 1, 1, 0], [np.nan, 0, 0, 0, 1]])
PAIRED = [a + b + dict(zip("ACGU", "UGCA", strict=True))[a] for a in "ACGU" for b in "ACGU"]
FERROMAGNET = np.ones((3, 3)) - np.eye(3)
PROGRAMS = {}


def program(*classes):
    def register(function):
        PROGRAMS.update(dict.fromkeys(classes, function))
        return function

    return register


@program(skbm.RBM, skbm.BoltzmannMachine, skbm.DeepBoltzmannMachine)
def density(cls):
    model = cls((4,) if cls is skbm.DeepBoltzmannMachine else 4, random_state=0).fit(TWINS)
    every_row = np.array(list(itertools.product([0, 1], repeat=5)))
    assert_allclose(np.exp(model.score_samples(every_row)).sum(), 1, atol=1e-4)
    usual, odd = model.score_cells(USUAL_AND_ODD)[:, 1]
    assert usual > odd + 0.3
    assert_array_equal(model.complete(HALF_KNOWN)[:, 0], [1, 0])
    assert model.conditional(0, given={1: 1, 2: 1})[1] > 0.8
    assert model.sample(300, given={1: 0, 2: 0})[:, 0].mean() < 0.2
    assert model.column_kinds_ == ["binary"] * 5
    assert model.transform(TWINS).shape == (300, len(model.get_feature_names_out()))


@program(skbm.BernoulliRBM)
def stand_in(cls):
    model = cls(4, n_iter=50, random_state=0).fit(TWINS)
    assert_allclose(
        model.transform(TWINS), expit(TWINS @ model.components_.T + model.intercept_hidden_)
    )
    assert abs(np.corrcoef(model.transform(TWINS).T, COIN)[-1, :-1]).max() > 0.9


@program(skbm.RBMClassifier, skbm.BoltzmannClassifier)
def classifier(cls):
    model = cls(4) if cls is skbm.RBMClassifier else cls(skbm.RBM(2, n_iter=100))
    model.set_params(random_state=0).fit(TWINS, np.where(COIN, "heads", "tails"))
    assert_array_equal(model.predict(HALF_KNOWN), ["heads", "tails"])
    assert_allclose(model.predict_proba(TWINS).sum(axis=1), 1)


@program(skbm.BoltzmannImputer)
def imputer(cls):
    model = cls(add_indicator=True, random_state=0).fit(np.vstack([TWINS, HALF_KNOWN]))
    assert_array_equal(model.transform(HALF_KNOWN), [[1, 1, 1, 1, 0, 1], [0, 0, 0, 0, 1, 1]])


@program(skbm.BoltzmannOutlierDetector)
def detector(cls):
    model = cls(contamination=0.1, random_state=0).fit(TWINS)
    assert_array_equal(model.predict(USUAL_AND_ODD), [1, -1])
    scores = model.score_samples(TWINS)
    assert_allclose(model.decision_function(TWINS), scores - model.offset_)


@program(skbm.PatchRBM)
def patches(cls):
    images = np.zeros((40, 8, 8))
    images[::2, 3], images[1::2, :, 3] = 1, 1
    features = cls(4, pool_shape=(2, 2), n_patches=500, random_state=0).fit_transform(images)
    assert features.shape == (40, 16)
    assert_allclose(features[2:], features[:-2], atol=1e-5)
    assert abs(features[0] - features[1]).max() > 0.1


@program(skbm.PottsMachine)
def potts(cls):
    model = cls(solver="pseudolikelihood", reweight=None, random_state=0).fit(PAIRED * 5)
    assert divmod(model.contact_scores().argmax(), 3) == (0, 2)
    assert model.complete(["GA?"]) == ["GAC"]
    assert (model.mutation_effects("GAC")[2] <= 0).all()
    assert_allclose(
        model.score_samples(PAIRED), -model.energy(PAIRED) - model.log_partition().value
    )


@program(skbm.Network)
def network(cls):
    net = cls(FERROMAGNET, [0.5, 0, 0], spin=True)
    assert net.minimize(time_limit=0.05, random_state=0).best_energy == -3.5
    assert_allclose(net.log_partition().value, logsumexp(-net.enumerate().energies))


@program(skbm.dimod.BoltzmannSampler, skbm.dimod.MinimizingSampler)
def sampler(cls):
    problem = dimod.generators.ran_r(3, 6, seed=0)
    limit = {"time_limit": 0.05} if cls is skbm.dimod.MinimizingSampler else {"num_reads": 20}
    best = cls().sample(problem, seed=0, **limit).first
    assert best.energy == dimod.ExactSolver().sample(problem).first.energy


@program(*(getattr(plot, name) for name in plot.__all__))
def display(cls):
    plt.switch_backend("agg")
    rbm = skbm.RBM(4, n_iter=50, random_state=0).fit(TWINS[:, :4])
    family = skbm.PottsMachine(solver="pseudolikelihood", random_state=0).fit(PAIRED)
    makers = {
        plot.ContactDisplay: lambda: cls.from_estimator(family, separation=1),
        plot.EnergyDisplay: lambda: cls.from_result(skbm.Network(FERROMAGNET).anneal(trace=True)),
        plot.FiltersDisplay: lambda: cls(RNG.normal(size=(2, 9))).plot(),
        plot.MarginalsDisplay: lambda: cls.from_estimator(rbm, TWINS[:, :4], 50),
        plot.MutationDisplay: lambda: cls.from_estimator(family, "GAC"),
        plot.PairsDisplay: lambda: cls.from_estimator(family, PAIRED, n_samples=100),
    }
    figure = makers.get(cls, lambda: cls.from_estimator(rbm))().figure_
    assert any(axes.has_data() for axes in figure.axes)
    plt.close("all")


PUBLIC = [getattr(module, name) for module in (skbm, skbm.dimod, plot) for name in module.__all__]


@pytest.mark.parametrize("cls", PUBLIC, ids=lambda cls: cls.__name__)
def test_each_public_class_does_its_job(cls):
    PROGRAMS[cls](cls)
