"""
A family of sequences
=====================

An RNA hairpin evolves so that its stem keeps pairing. From the sequences alone, the machine finds
the pairs, and sees that a change to one side of a pair is costly.
"""

import matplotlib.pyplot as plt
import numpy as np

from skbm import PottsMachine, plot

rng = np.random.default_rng(0)
n_sites, stem = 36, np.r_[2:8, 10:15]
bases = np.array([rng.choice(4, 1500, p=rng.dirichlet([1.5] * 4)) for _ in range(n_sites)])
paired = rng.random((len(stem), 1500)) < 0.85
bases[-1 - stem] = np.where(paired, 3 - bases[stem], bases[-1 - stem])
family = ["".join(row) for row in np.array(list("ACGU"))[bases.T]]
contacts = np.zeros((n_sites, n_sites), bool)
contacts[stem, -1 - stem] = True

machine = PottsMachine(random_state=0).fit(family)

_, axes = plt.subplot_mosaic("AB;CC", figsize=(9, 7), height_ratios=[3, 1], layout="constrained")
plot.ContactDisplay.from_estimator(machine, contacts, n_pairs=14, ax=axes["A"])
plot.PairsDisplay.from_estimator(machine, family, random_state=0, ax=axes["B"])
plot.MutationDisplay.from_estimator(machine, family[0], by_residue=True, ax=axes["C"])
