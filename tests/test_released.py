"""A program that uses every name and argument of the first release. Add to it; never edit it."""

import functools
import re

import dimod
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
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
