"""Records the seeded weights and answers of small fits, for a change that must alter none.

Run ``record.py write FILE`` before the change, and ``record.py check FILE`` after it. A seed
repeats only on one instruction set, so a record belongs to its machine and is not committed.
"""

import argparse
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

import skbm

WEIGHTS = (
    "components_ intercept_visible_ intercept_hidden_ couplings_ variances_ coef_ coefs_ fields_ "
    "pair_couplings_ offsets_ alpha_ learning_rate_ n_iter_ n_chains_ n_sweeps_ fidelity_ history_"
)
Case = tuple[Any, Any, Any]  # a model, X and y


def hide(X: Any, share: float = 0.1) -> Any:
    hidden = np.random.default_rng(1).random(X.shape) < share
    return X.mask(hidden) if hasattr(X, "mask") else np.where(hidden, np.nan, X)


def raw_frame(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    town = rng.integers(6, size=n_rows)
    fare = rng.lognormal(town / 3, 0.5).round(2)
    tip = (fare * rng.uniform(0, 0.3, n_rows)).round(2)
    return pd.DataFrame(
        {
            "town": np.array(list("abcdef"))[town],
            "county": np.where(town < 2, "north", "south"),
            "latitude": town + rng.normal(0, 0.05, n_rows),
            "fare": fare,
            "tip": tip,
            "total": fare + tip,
            "stars": rng.binomial(4, 0.2 + town / 10),
            "when": np.datetime64("2020-01-01T00")
            + rng.integers(20_000, size=n_rows).astype("m8[h]"),
            "note": [f"ride {word}" for word in rng.zipf(1.3, n_rows) % 150],
        }
    )


def cases() -> dict[str, Case]:
    rng = np.random.default_rng(0)
    digits, digit = load_digits(return_X_y=True)
    grey, digit = digits[:300], digit[:300] % 3
    bits = (grey[:, 18:46] > 8) * 1.0
    cluster = rng.integers(3, size=300)
    clustered = (rng.random((3, 30)) < 0.5)[cluster] ^ (rng.random((300, 30)) < 0.02)
    blobs = rng.normal(0, 5, (3, 4))[cluster] + rng.normal(0, 0.3, (300, 4))
    counts = sparse.csr_array(rng.poisson(rng.gamma(0.3, 0.5, (3, 130))[cluster]))
    frame = raw_frame(300)
    label = (frame.fare > 2).to_numpy() * 1
    numbers = frame.iloc[:, :7]
    with_missing = numbers.assign(**hide(numbers[["town", "tip", "total"]]))
    items = np.digitize(rng.normal(size=(300, 1)) + rng.normal(size=(300, 5)), [-1, 0, 1])
    family = ["".join(row) for row in np.array(list("ACGU"))[np.c_[items, 3 - items]]]
    signals = rng.normal(size=(40, 60)).cumsum(axis=1)
    rbm, machine, classifier = skbm.RBM, skbm.BoltzmannMachine, skbm.RBMClassifier
    recovery = {"solver": "pseudolikelihood", "l1_ratio": 1}
    return {
        "bits": (rbm(12), bits, None),
        "clusters": (rbm(12), clustered, None),
        "mended": (rbm(4, visible="gaussian"), blobs, None),
        "missing bits": (rbm(8, n_iter=20, early_stopping=True), hide(bits), None),
        "tempering": (rbm(8, solver="tempering", optimizer="sgd", n_iter=2), bits, None),
        "grey": (rbm(12), grey, digit),
        "counts": (rbm(12), counts, cluster),
        "frame features": (rbm(12), hide(frame), label),
        "frame likelihood": (rbm(8, n_iter=30), with_missing, None),
        "blanks": (rbm(8, missing="category", n_iter=10), with_missing, None),
        "edges": (machine(8, n_iter=30), bits, None),
        "edges of a frame": (machine(8, n_iter=20), numbers, None),
        "exact": (machine(2, n_iter=50), bits[:, :6], None),
        "annealed": (machine(3, solver="anneal", n_iter=5), items, None),
        "pairwise": (machine(0, n_iter=30), bits, None),
        "recovered bits": (machine(0, **recovery), hide(bits, 0.02), None),
        "recovered items": (machine(0, **recovery), hide(items, 0.05), None),
        "deep": (skbm.DeepBoltzmannMachine((6, 4), n_iter=10), bits, None),
        "classifier": (classifier(8, class_weight={0: 2}), hide(frame), label),
        "unlabelled": (classifier(8, unlabeled=2), counts, cluster),
        "generative": (classifier(8, objective="generative", n_iter=20), bits, digit),
        "per class": (skbm.BoltzmannClassifier(rbm(4, n_iter=10)), blobs, cluster),
        "imputer": (skbm.BoltzmannImputer(), with_missing, None),
        "posterior": (skbm.BoltzmannImputer(sample_posterior=True, n_models=2), hide(items), None),
        "outliers": (skbm.BoltzmannOutlierDetector(), hide(blobs), None),
        "strokes": (skbm.PatchRBM(4, n_patches=500), grey, None),
        "photographs": (skbm.PatchRBM(4, n_patches=500), rng.random((20, 9, 9, 3)), None),
        "signals": (skbm.PatchRBM(4, n_patches=500, image_shape=(60,)), signals, None),
        "potts": (skbm.PottsMachine(n_iter=100, n_chains=128), family, None),
        "masked": (skbm.PottsMachine(connectivity=1 - np.eye(10), n_iter=20), family, None),
        "plm": (skbm.PottsMachine(solver="pseudolikelihood", n_iter=20), family, None),
        "bernoulli": (skbm.BernoulliRBM(8), bits, None),
    }


def questions(model: Any, X: Any, y: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    some = X[:12]
    for name in WEIGHTS.split():
        if hasattr(model, name):
            yield name, lambda name=name: getattr(model, name)
    for name in "transform", "predict_proba", "score_samples", "complete":
        if hasattr(model, name):
            yield name, lambda name=name: getattr(model, name)(some)
    if hasattr(model, "inverse_transform"):
        yield "inverse_transform", lambda: model.inverse_transform(model.transform(some))
    if hasattr(model, "interactions"):
        yield "interactions", lambda: vars(model.interactions(X))
    if hasattr(model, "sample"):
        yield "sample", lambda: model.sample(20)
    if hasattr(model, "partial_fit"):
        loaded = pickle.loads(pickle.dumps(model))
        yield "partial_fit", lambda: loaded.partial_fit(X, y).transform(some)


def answers(model: Any, X: Any, y: Any) -> dict[str, Any]:
    """A refusal or a warning is an answer too."""
    found = {}
    with warnings.catch_warnings(record=True) as caught, threadpool_limits(1):
        warnings.simplefilter("always")
        model.set_params(random_state=0).fit(X, y)
        for name, ask in questions(model, X, y):
            try:
                found[name] = ask()
            except ValueError as error:
                found[name] = str(error)
    return found | {"warnings": [str(each.message) for each in caught]}


def agree(old: Any, new: Any) -> bool:
    if isinstance(old, dict):
        return old.keys() == new.keys() and all(agree(old[key], new[key]) for key in old)
    if isinstance(old, list | tuple):
        return len(old) == len(new) and all(map(agree, old, new))
    if isinstance(old, pd.DataFrame):
        return old.equals(new)
    if sparse.issparse(old):
        return agree(old.toarray(), new.toarray())
    if np.asarray(old).dtype.kind == "f" == np.asarray(new).dtype.kind:
        return np.shape(old) == np.shape(new) and np.allclose(old, new, 1e-9, 1e-12, equal_nan=True)
    return np.array_equal(old, new)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "check"])
    parser.add_argument("file", type=Path)
    arguments = parser.parse_args()
    every = cases()
    results = Parallel(2)(delayed(answers)(*case) for case in every.values())
    record = dict(zip(every, results, strict=True))
    if arguments.action == "write":
        arguments.file.write_bytes(pickle.dumps(record))
        sys.exit()
    changes = [
        f"{case}: {', '.join(names)}"
        for case, old in pickle.loads(arguments.file.read_bytes()).items()
        if (names := [name for name in old if not agree(old[name], record[case].get(name))])
    ]
    sys.exit("Changed:\n" + "\n".join(changes) if changes else None)
