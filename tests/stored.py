"""The models behind the stored fixtures. Run this once to add the file for a new format."""

import pickle
from pathlib import Path

import numpy as np
from scipy import sparse

from skbm import (
    RBM,
    BernoulliRBM,
    BoltzmannClassifier,
    BoltzmannImputer,
    BoltzmannMachine,
    BoltzmannOutlierDetector,
    DeepBoltzmannMachine,
    Network,
    PatchRBM,
    PottsMachine,
    RBMClassifier,
)
from skbm._utils.storage import FORMAT

FOLDER = Path(__file__).with_name("formats")


def examples():
    """Each name's model, with the rows and labels that it was fitted to."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=24)
    bits = (y[:, None] ^ (rng.random((24, 4)) < 0.2)).astype(float)
    mixed = np.c_[bits[:, 0], rng.normal(3 * y), y + rng.integers(2, size=24)]
    words = np.where(bits, "yes", "no").astype(object)
    words[::3, 1] = None
    small = {"n_iter": 60, "n_chains": 2, "random_state": 0}
    models = {
        "rbm": (RBM(3, **small), bits),
        "mixed": (
            RBM(3, visible=["binary", "gaussian", "categorical"], solver="tempering", **small),
            mixed,
        ),
        "machine": (BoltzmannMachine(2, solver="tempering", **small), bits),
        "joint": (RBMClassifier(3, **small), bits),
        "per_class": (BoltzmannClassifier(RBM(2, **small)), bits),
        "blended": (
            BoltzmannImputer(random_state=0),
            np.where(np.eye(24, 2), np.nan, rng.normal(size=(24, 2))),
        ),
        "imputer": (BoltzmannImputer(RBM(2, **small)), words),
        "table": (RBM(3, **small), np.c_[words, mixed[:, [1, 1]]]),
        "levels": (RBM(3, **small), mixed),
        "blanks": (RBM(3, missing="category", **small), words),
        "outliers": (BoltzmannOutlierDetector(RBM(3, **small)), mixed),
        "ordered": (BoltzmannMachine(2, **small), mixed),
        "deep": (DeepBoltzmannMachine((3, 2), **small), bits),
        "patches": (PatchRBM(2, patch_size=3, n_patches=100, random_state=0), bits),
        "potts": (PottsMachine(reweight=None, **small), words),
        "masked": (PottsMachine(connectivity=1 - np.eye(4), **small), words),
        "plain": (BernoulliRBM(3, random_state=0), bits),
    }
    found = {name: (model.fit(X, y), X, y) for name, (model, X) in models.items()}
    weights = sparse.csr_array([[0, 1.5, 0], [1.5, 0, -2], [0, -2, 0]])
    return found | {
        "network": (Network(weights, [1, 0, 2], spin=True, offset=3), 2 * bits[:, :3] - 1, y)
    }


def table_examples():
    """Models of raw tables, whose features or probabilities are stored too."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=80)
    days = (np.datetime64("2020-01-01") + rng.integers(900, size=80).astype("m8[D]")).astype(str)
    table = np.empty((80, 5), object)
    table[:, 0], table[:, 1], table[:, 2] = rng.lognormal(y, 2), rng.choice([36, 60], 80), days
    table[:, 3], table[:, 4] = rng.choice(list("abc"), 80), rng.integers(5, size=80) + y
    table[0, 3], table[::9, 0], table[1::9, 3] = "rare", None, None
    counts = sparse.csr_array(np.c_[rng.poisson(0.2, (80, 100)), rng.normal(size=80)])
    times = np.datetime64("2020-01-01T00:00") + rng.integers(10**6, size=80).astype("m8[m]")
    spelt = [time.strftime("%d/%m/%Y %H:%M") for time in times.tolist()]
    notes = [" ".join(rng.choice(["late", "lost", "red", "big", "new"], 3)) for _ in y]
    texts = np.array([spelt, notes, table[:, 3]], object).T
    linked = (rng.random((80, 10)) < 0.5).repeat(2, axis=1)
    small = {"n_iter": 3, "n_chains": 2, "random_state": 0}
    models = {
        "features": (RBM(3, objective="features", **small), table),
        "likelihood": (RBM(3, objective="likelihood", missing="category", **small), table),
        "counts": (RBM(3, n_iter=3, random_state=0), counts),
        "machine": (BoltzmannMachine(2, **small), table[:, 1:3]),
        "joint": (RBMClassifier(3, class_weight={0: 2}, **small), table),
        "texts": (RBM(3, **small), texts),
        "joint texts": (RBMClassifier(3, **small), texts),
        "edges": (BoltzmannMachine(3, objective="likelihood", **small), linked),
        "joint counts": (RBMClassifier(3, **small), counts),
    }
    return {name: (model.fit(X, y), X, y) for name, (model, X) in models.items()}


def outputs(model, X):
    found = model.predict_proba(X) if hasattr(model, "predict") else model.transform(X)
    return (found.toarray() if sparse.issparse(found) else found), model.get_feature_names_out()


def answers(model, X):
    if isinstance(model, BoltzmannImputer):
        return model.transform(X) == "yes" if X.dtype == object else model.transform(X)
    if isinstance(model, PatchRBM):
        return model.transform(X)
    return model.energy(X) if isinstance(model, Network) else model.score_samples(X)


if __name__ == "__main__":
    cases = {name: (model, X, y, answers(model, X)) for name, (model, X, y) in examples().items()}
    tables = {
        name: (model, X, y, outputs(model, X)) for name, (model, X, y) in table_examples().items()
    }
    for suffix, stored in ("", cases), ("-tables", tables):
        with (FOLDER / f"{FORMAT}{suffix}.pickle").open("xb") as file:
            pickle.dump(stored, file)
