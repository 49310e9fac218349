"""
Annealing and convergence
=========================

Annealing finds its own schedule. Chains say whether they converged, and tempering lets them.
"""

import matplotlib.pyplot as plt
import numpy as np

from skbm import Network
from skbm.plot import EnergyDisplay

couplings = np.triu(np.random.default_rng(0).normal(size=(200, 200)), 1)
glass = Network(couplings + couplings.T, spin=True)
EnergyDisplay.from_result(glass.anneal(trace=True, random_state=0))

# %%
# A cold ferromagnet is all up or all down. Plain chains stay where they fell, though their
# energies agree; tempered ones cross over.
magnet = Network((1 - np.eye(40)) / 40, spin=True)
_, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for method, ax in zip(["gibbs", "tempering"], axes, strict=True):
    run = magnet.run_chains(4, 1000, temperature=0.5, method=method, random_state=0)
    print(method, "share of draws up:", (run.states.mean(axis=2) > 0).mean(axis=1))
    EnergyDisplay.from_result(run, ax=ax)
