"""Training, sampling and features against their peers, on MNIST cut at mid-grey."""

import contextlib
import io
import logging
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
import torch_peers
from common import Race
from learnergy.models.bernoulli import DiscriminativeRBM
from numpy_peers import deep_epoch, machine_epochs, pooled_patches, rbm_walk
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM

import skbm
from skbm import RBM, BoltzmannMachine, RBMClassifier
from skbm._utils.threads import SERIAL

logging.disable(logging.INFO)
EPOCHS = 3
RATE = 0.1


def pcd(X: np.ndarray, test: np.ndarray, batch_size: int) -> Race:
    shared = {"batch_size": batch_size, "n_iter": EPOCHS, "random_state": 0}
    ours = skbm.BernoulliRBM(512, learning_rate=RATE, **shared)
    theirs = BernoulliRBM(512, learning_rate=RATE, **shared)
    peers = {"BernoulliRBM": partial(theirs.fit, X)}
    peers["PyTorch"] = partial(torch_peers.pcd_epochs, X, 512, RATE, batch_size, EPOCHS)

    def quality() -> str:
        scores = (RBM.from_sklearn(model).pseudo_log_likelihood(test) for model in (ours, theirs))
        return "held-out pseudo-likelihood {:.0f}, {:.0f}".format(*scores)

    return Race(
        f"BernoulliRBM, 784 x 512, batch {batch_size}", partial(ours.fit, X), peers, quality
    )


def discriminative(X: np.ndarray, y: np.ndarray) -> Race:
    ours = RBMClassifier(
        500, objective="discriminative", optimizer="sgd", batch_size=128, n_iter=EPOCHS
    )
    data = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.from_numpy(y).long())

    def theirs() -> None:
        with contextlib.redirect_stderr(io.StringIO()):
            DiscriminativeRBM(784, 500, 10).fit(data, batch_size=128, epochs=EPOCHS)

    return Race("RBMClassifier, discriminative", partial(ours.fit, X, y), {"learnergy": theirs})


def run_ais(name: str, rbm: RBM, start: np.ndarray, betas: np.ndarray) -> Race:
    def ours() -> None:
        states = np.pad(start, ((0, 0), (0, rbm.n_components)))
        chains = rbm._fitted().model.population(len(start), np.random.default_rng(0), states)
        if betas[0] == betas[-1]:
            chains.sweep(betas[1:, None], SERIAL)
        else:
            chains.anneal(betas, SERIAL)

    peers = {"NumPy": rbm_walk, "PyTorch": torch_peers.rbm_walk}
    calls = {label: partial(peer, rbm, start, betas) for label, peer in peers.items()}
    return Race(f"RBM 784 x 500, {name}", ours, calls)


def deep(X: np.ndarray) -> Race:
    """Both sides carry on from a trained machine."""
    ours = skbm.DeepBoltzmannMachine(
        (500, 1000), n_iter=3, batch_size=100, n_chains=100, n_sweeps=5
    )
    ours.fit(X).set_params(optimizer="sgd", learning_rate=0.005)
    peers = {"NumPy": partial(deep_epoch, X, ours.coefs_, ours.intercepts_, 100, 5)}
    return Race("DeepBoltzmannMachine, 784 x 500 x 1,000", partial(ours.partial_fit, X), peers)


def races(X: np.ndarray, y: np.ndarray, rbm: RBM) -> Iterator[Race]:
    yield pcd(X[:4000], X[-500:], 10)
    yield pcd(X[:10_000], X[-500:], 100)
    yield run_ais("sampling", rbm, X[:128], np.ones(500))
    yield run_ais("AIS", rbm, X[:128], np.linspace(0, 1, 500))
    theirs = BernoulliRBM(500, n_iter=1).fit(X[:10])
    yield Race(
        "transform", partial(rbm.transform, X), {"BernoulliRBM": partial(theirs.transform, X)}
    )
    patches = skbm.PatchRBM(random_state=0).fit(X[:10_000])
    apart = abs(patches.transform(X[:80]) - pooled_patches(patches, X[:80])).max()
    peers = {"NumPy": partial(pooled_patches, patches, X[:4000])}
    yield Race(
        "PatchRBM, transform",
        partial(patches.transform, X[:4000]),
        peers,
        lambda: f"{apart:.0e} apart",
    )
    yield deep(X[:10_000])
    yield discriminative(X[:10_000], y[:10_000])
    digits, shared = (
        np.float32(load_digits().data > 8),
        {"n_iter": 40, "batch_size": 64, "n_sweeps": 5},
    )
    machine = BoltzmannMachine(64, optimizer="sgd", learning_rate=0.02, **shared)
    peers = {"NumPy": partial(machine_epochs, digits, 64, **shared)}
    yield Race("BoltzmannMachine, 64 + 64 units", partial(machine.fit, digits), peers)
