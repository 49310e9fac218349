"""Small random Potts models, and their exact weights by enumeration."""

import numpy as np
import oracle
from scipy.special import softmax

from skbm import PottsMachine


def random_potts(n_sites, q, seed, scale=0.6):
    rng = np.random.default_rng(seed)
    upper = rng.normal(0, scale, (n_sites, n_sites, q, q)) * np.tri(n_sites, k=-1)[..., None, None]
    return rng.normal(0, 0.5, (n_sites, q)), np.float32(upper + upper.transpose(1, 0, 3, 2))


def every_sequence(n_sites, q):
    return oracle.every_state(n_sites, range(q)).astype(np.int8)


def one_hot(symbols, q):
    return np.eye(q)[symbols].reshape(len(symbols), -1)


def flat(couplings):
    return couplings.swapaxes(1, 2).reshape(len(couplings) * couplings.shape[2], -1).astype(float)


def log_weights(fields, couplings, symbols):
    return -oracle.energy(flat(couplings), fields.ravel(), one_hot(symbols, fields.shape[1]))


def machine_of(fields, couplings):
    rows = np.arange(fields.size).reshape(fields.shape).T % fields.shape[1]
    machine = PottsMachine(solver="pseudolikelihood", n_iter=1, reweight=None).fit(rows)
    machine.fields_, machine.couplings_ = fields, couplings
    return machine


def draws_of(fields, couplings, count):
    states = every_sequence(*fields.shape)
    chances = softmax(log_weights(fields, couplings, states))
    return states[np.random.default_rng(0).choice(len(states), count, p=chances)]
