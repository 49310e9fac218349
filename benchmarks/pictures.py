"""Draws doc/pictures: completed MNIST digits, and a figure from each of some gallery scripts."""

import argparse
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import RESULTS, load

from skbm import RBM
from skbm.plot import SamplesDisplay

DOC = RESULTS.parent
SCRIPTS = "annealing", "classification", "coding", "family", "network", "patches", "table"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see doc/results.md")
    mnist = load(parser.parse_args().data, "mnist")
    for name in SCRIPTS:
        runpy.run_path(str(DOC / "gallery" / f"plot_{name}.py"))
        plt.figure(plt.get_fignums()[0]).savefig(DOC / "pictures" / f"{name}.png", dpi=70)
        plt.close("all")
    rbm = RBM(500, n_iter=10, random_state=0).fit(mnist["X_train"])
    halves = np.where(np.arange(784) < 392, 255 * (mnist["X_test"][:16] > 127), np.nan)
    figure, ax = plt.subplots(figsize=(9.3, 1.2), layout="constrained")
    SamplesDisplay.from_completion(rbm, halves, method="map", random_state=0, ax=ax)
    figure.savefig(DOC / "pictures" / "completion.png")
