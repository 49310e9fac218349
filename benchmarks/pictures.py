"""Draws the README's picture: MNIST test digits completed from their upper halves."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import RESULTS, load

from skbm import RBM
from skbm.plot import SamplesDisplay

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True, help="see doc/results.md")
    mnist = load(parser.parse_args().data, "mnist")
    rbm = RBM(500, n_iter=10, random_state=0).fit(mnist["X_train"])
    halves = np.where(np.arange(784) < 392, 255 * (mnist["X_test"][:16] > 127), np.nan)
    figure, ax = plt.subplots(figsize=(9.3, 1.2), layout="constrained")
    SamplesDisplay.from_completion(rbm, halves, method="map", random_state=0, ax=ax)
    figure.savefig(RESULTS / "completion.png")
