"""Rows of bits in four separate clusters of unequal shares."""

import numpy as np

SHARES, WIDTH, NOISE = np.array([0.55, 0.3, 0.13, 0.02]), 48, 0.03

PROTOTYPES = np.random.default_rng(7).random((len(SHARES), WIDTH)) < 0.5


def draw(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    which = rng.choice(len(SHARES), n_rows, p=SHARES)
    return (PROTOTYPES[which] ^ (rng.random((n_rows, WIDTH)) < NOISE)).astype(float)


def distances(rows):
    return np.nansum(abs(rows[:, None] - PROTOTYPES), axis=2)


def shares_of(rows):
    return np.bincount(distances(rows).argmin(axis=1), minlength=len(SHARES)) / len(rows)


X = draw(800)
