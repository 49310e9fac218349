import matplotlib.pyplot as plt
import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbm import RBM, BoltzmannMachine, Network, plot


@pytest.fixture(autouse=True)
def no_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def rbm(bits):
    return RBM(5, n_iter=5, early_stopping=True, random_state=0).fit(bits)


def test_weight_tiles_start_with_the_strongest_unit(rbm):
    mosaic = plot.WeightsDisplay.from_estimator(rbm).im_.get_array()
    strongest = rbm.components_[np.linalg.norm(rbm.components_, axis=1).argmax()]
    assert mosaic.shape == (17, 26)
    assert_allclose(mosaic[:8, :8].ravel(), strongest / abs(strongest).max())
    with pytest.raises(ValueError, match="image_shape"):
        plot.WeightsDisplay.from_estimator(rbm, image_shape=(3, 3))


def test_samples_and_completions(rbm, bits):
    mosaic = plot.SamplesDisplay.from_estimator(rbm, 4, random_state=0).im_.get_array()
    assert_array_equal(mosaic[9:, 9:].ravel(), rbm.sample(4, random_state=0)[3])
    holed = np.where(np.arange(64) < 32, bits[:3], np.nan)
    mosaic = plot.SamplesDisplay.from_completion(rbm, holed).im_.get_array()
    assert mosaic.mask[4:8, :8].all()
    assert_array_equal(mosaic[9:, :8].ravel(), rbm.complete(holed)[0])


def test_learning_curves(rbm):
    ax = plt.subplots()[1]
    display = plot.HistoryDisplay.from_estimator(rbm, ax=ax)
    assert display.ax_ is ax
    assert_array_equal(display.line_.get_ydata(), rbm.history_["train_loss"])
    assert_array_equal(
        display.figure_.axes[1].lines[0].get_ydata(), rbm.history_["validation_score"]
    )


def test_energy_traces():
    net = Network(*oracle.random_weights(6, seed=0))
    result = net.anneal([(2, 3), (1, 2)], trace=True)
    display = plot.EnergyDisplay.from_result(result)
    assert_array_equal(display.lines_[1].get_ydata(), result.trace[1])
    assert_array_equal(display.figure_.axes[1].lines[0].get_ydata(), [2, 2, 2, 1, 1])
    run = net.run_chains(4, 50)
    assert f"{run.energy_rhat:.2f}" in plot.EnergyDisplay.from_result(run).ax_.get_title()
    with pytest.raises(ValueError, match="trace=True"):
        plot.EnergyDisplay.from_result(net.anneal())


def test_the_graph_of_interactions_keeps_sure_edges_and_names_as_text():
    chain = 1.5 * (np.eye(4, k=1) + np.eye(4, k=-1))
    names = [r"$\notmath{$", "b", "c", "d"]
    X = pd.DataFrame(Network(chain, np.full(4, -1)).sample(2000, random_state=1), columns=names)
    model = BoltzmannMachine(0).fit(X)
    display = plot.InteractionsDisplay.from_estimator(model, X)
    display.figure_.canvas.draw()
    found = model.interactions(X)
    sure = np.argwhere(np.triu(abs(found.weights) > 1.96 * found.stderr)).tolist()
    assert sorted(display.edges_.tolist()) == sure
    assert 3 <= len(sure) < 6
    assert [text.get_text() for text in display.ax_.texts] == names
    assert len(plot.InteractionsDisplay.from_estimator(model).edges_) == 6
    assert len(plot.InteractionsDisplay.from_estimator(model, n_edges=2).edges_) == 2


def test_couplings_keep_column_names_as_text(bits):
    names = [r"$\notmath{$", "cost in $ or $", "_hidden"]
    machine = BoltzmannMachine(1, n_iter=5).fit(pd.DataFrame(bits[:, 26:29], columns=names))
    display = plot.CouplingDisplay.from_estimator(machine)
    display.figure_.canvas.draw()
    assert_array_equal(display.im_.get_array(), machine.network_.weights)
    assert [label.get_text() for label in display.ax_.get_yticklabels()] == names
