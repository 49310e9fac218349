"""Annealed importance sampling (Neal 2001), from every mode of the training rows at once.

Chains anneal from a mixture of independent units (beta = 0) to the model (beta = 1). With bases q_k
and shares pi_k, a state and its label k follow pi_k q_k(s)**(1 - beta) exp(-beta E(s)). The mean
of the importance weights estimates Z without bias, whatever the mixture; with some cells clamped,
it estimates the sum over the others. Labels are drawn again now and then, so a chain that moves to
another mode loses no weight, and one that cannot move stands for its own mode alone.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, logsumexp, softmax

from skbm._models.interface import Model, Population
from skbm._utils.resampling import systematic
from skbm._utils.threads import Workers

TRUSTED_STDERR = 0.3  # of a logarithm. Past it, a few chains hold the weight and hide the error.
_SUREST_BASE = 12  # log-odds. A surer unit would hardly ever show its other value.
_FLATTENING = 0.4  # a mode gets chains by this power of its share, so that small ones get some
_REFIT_SWEEPS = 32
_LATERAL_SHARE = 0.6  # mean field is too sure of tightly coupled columns
_RELAXATIONS = 3  # mean-field passes that fit a base to a row's known cells


def blank_row(model: Model) -> np.ndarray:
    return np.full((1, model.visible.n_units), np.nan)


def allot_chains(shares: np.ndarray, n_chains: int) -> np.ndarray:
    """Each chain's mode, in ascending order, for each row of the modes' shares."""
    return systematic(shares**_FLATTENING, n_chains)


def log_sums(groups: np.ndarray, log_terms: np.ndarray, count: int) -> np.ndarray:
    sums = np.full(count, -np.inf)
    np.logaddexp.at(sums, groups, log_terms)
    return sums


class BaseMixture(NamedTuple):
    """Each row's mixture at beta = 0, by (row, mode)."""

    bases: np.ndarray
    log_normalisers: np.ndarray
    log_shares: np.ndarray
    labels: np.ndarray  # (row, chain)

    def log_posteriors(self, states: np.ndarray, *betas: float) -> list[np.ndarray]:
        """The log probability of each chain's mode given its state, at each beta."""
        states = states.reshape(*self.labels.shape, -1).astype(np.float32)
        fits = states @ self.bases.swapaxes(1, 2) - self.log_normalisers[:, None]
        return [log_softmax(self.log_shares[:, None] + (1 - beta) * fits, axis=2) for beta in betas]


def _bases(model: Model, rows: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each row's base: fields of independent units, near ``means``, that suit its known cells."""
    visible = model.visible
    missing = np.isnan(rows)
    fields = visible.fields_at(means)
    hidden = model.hidden_fields(np.where(missing, means, rows))
    some = np.flatnonzero(~missing.all(axis=1))
    if len(some):
        imputed = np.where(missing, means, rows)[some]
        lateral = getattr(model, "lateral", None)
        for _ in range(_RELAXATIONS):
            found = model.visible_fields(imputed, expit(hidden[some]))
            found = lateral.settle(found, imputed, missing[some]) if lateral else found
            imputed = np.where(missing[some], visible.mean(found), imputed)
            hidden[some] = model.hidden_fields(imputed)
        fields[some] += (_LATERAL_SHARE if lateral else 1) * (found - fields[some])
    bits = visible.binary.units
    fields[:, bits] = fields[:, bits].clip(-_SUREST_BASE, _SUREST_BASE)
    return np.hstack([fields * missing, hidden.clip(-_SUREST_BASE, _SUREST_BASE)])


def _start(
    model: Model,
    rows: np.ndarray,
    n_chains: int,
    measured: np.ndarray | None,
    refitted: np.ndarray | None,
) -> BaseMixture:
    visible = model.visible
    modes = model.modes
    if modes is None:
        means = visible.mean(model.base[None, : visible.n_units])
        shares = np.ones((len(rows), 1))
    else:
        means = modes.means
        shares = softmax(modes.log_odds(rows).astype(float), axis=1)
    shares = shares if measured is None else shares / 2 + measured
    labels = allot_chains(shares, n_chains)
    used = np.zeros(shares.shape, bool)
    np.put_along_axis(used, labels, True, axis=1)
    shares = used * shares

    row, mode = np.nonzero(used)
    found = _bases(model, rows[row], means[mode])
    if len(means) == 1:  # the hidden units' own rates are then known, and better
        found[np.isnan(rows).all(axis=1)] = model.base
    if refitted is not None:
        found = np.where(np.isnan(refitted[mode]), found, refitted[mode])
    bases = np.zeros((*used.shape, len(model.base)), "f4")
    normalisers = np.zeros(used.shape)
    bases[used] = found
    fields, hidden = np.hsplit(bases[used].astype(float), [visible.n_units])
    normalisers[used] = (visible.cumulant(fields) * visible.missing_columns(rows[row])).sum(axis=1)
    normalisers[used] += np.logaddexp(0, hidden).sum(axis=1)
    with np.errstate(divide="ignore"):
        return BaseMixture(bases, normalisers, np.log(shares / shares.sum(axis=1)[:, None]), labels)


def _path(model: Model, n_steps: int) -> np.ndarray:
    """Even steps, after geometric ones if some weights already bind within the first of them."""
    if lateral := getattr(model, "lateral", None):  # its ties tighten at every scale of beta
        ratio = 2 + abs(lateral.couplings.data).max(initial=0)
        return (ratio ** np.linspace(0, 1, n_steps + 1) - 1) / (ratio - 1)
    n_octaves = max(0, int(-np.log2(model.melting_beta * n_steps)))
    start = np.geomspace(2.0**-n_octaves, 1, min(8 * n_octaves, n_steps), endpoint=False) / n_steps
    return np.concatenate([[0], start, np.linspace(0, 1, n_steps + 1)[1:]])


def _stages(betas: np.ndarray, n_modes: int) -> list[np.ndarray]:
    """Labels come loose as 1 - beta shrinks, so they are drawn again at even ratios of that."""
    n_steps = len(betas) - 1
    n_stages = 2 + int(1.5 * n_steps**0.45) if n_modes > 1 else 1
    ends = np.unique(np.append(n_steps - np.geomspace(n_steps, 1, n_stages).round(), n_steps))
    return [betas[int(first) : int(last) + 1] for first, last in pairwise(ends)]


def _anneal(
    chains: Population,
    start: BaseMixture,
    labels: np.ndarray,
    stages: list[np.ndarray],
    uniforms: np.ndarray,
    workers: Workers,
) -> np.ndarray:
    """The log importance that each chain gains. ``uniforms`` are by (stage, row, chain)."""
    rows = np.arange(len(labels))[:, None]
    n_modes = start.log_shares.shape[1]
    total = np.zeros(labels.shape)
    for betas, uniform in zip(stages, uniforms, strict=True):
        chains.rebase((rows * n_modes + labels).ravel())
        total += chains.anneal(betas, workers).reshape(labels.shape)
        total += (betas[-1] - betas[0]) * start.log_normalisers[rows, labels]
        if n_modes > 1:
            # The label was drawn at the stage's first beta, so it is summed out at that one.
            then, now = start.log_posteriors(chains.states(), betas[0], betas[-1])
            own = rows, np.arange(labels.shape[1]), labels
            total += then[own] - now[own]
            edges = np.exp(now).cumsum(axis=2)
            labels = (uniform[..., None] * edges[..., -1:] >= edges).sum(axis=2)
    return total


class AnnealedChains(NamedTuple):
    chains: Population  # those of the first row, then those of the second, and so on
    log_importance: np.ndarray  # (row, chain)
    start: BaseMixture

    @property
    def shares(self) -> np.ndarray:
        return softmax(self.log_importance, axis=1)

    def _errors(self, terms: np.ndarray) -> np.ndarray:
        """Standard errors of sums over chains, stratified by mode, as each got a fixed number."""
        members = self.start.labels[:, None] == np.arange(self.start.bases.shape[1])[:, None]
        counts = np.take_along_axis(members.sum(axis=2), self.start.labels, axis=1)[..., None]
        sums = (members.astype(terms.dtype) @ terms)[
            np.arange(len(terms))[:, None], self.start.labels
        ]
        squares = (terms - sums / counts * (counts > 1)) ** 2 * (counts / np.maximum(counts - 1, 1))
        return np.sqrt(squares.sum(axis=1))

    def log_totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's estimate and its error: the delta method's, or else the weights' spread."""
        errors = self._errors(self.shares[..., None])[:, 0]
        heavier = np.sort(self.log_importance, axis=1)[:, self.log_importance.shape[1] // 2 :]
        spreads = heavier.std(axis=1) / 2.5  # the delta method's error cannot pass 1
        errors = np.where(errors > TRUSTED_STDERR, np.maximum(errors, spreads), errors)
        return logsumexp(self.log_importance, axis=1), errors

    @property
    def stderr(self) -> float:
        """The standard error of the first row's ``log_totals``."""
        _, errors = self.log_totals()
        return float(errors[0])

    def means(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted mean of its chains' values, and its error."""
        shares = self.shares.astype(np.float32)
        values = values.reshape(*shares.shape, -1).astype(np.float32, copy=False)
        means = np.einsum("rc,rcu->ru", shares, values)
        return means, self._errors(shares[..., None] * (values - means[:, None]))

    def mode_shares(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """The model's own share of each mode, for each row, and its error."""
        if model.modes is None:
            return np.ones((len(self.shares), 1)), np.zeros((len(self.shares), 1))
        return self.means(np.eye(len(model.modes))[model.modes.nearest(self.chains.states())])

    def log_shares(self, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The log share of each group of one row's chains, and its standard error."""
        terms = log_softmax(self.log_importance[0])
        totals = log_sums(groups, terms, count)
        parts = np.eye(count)[groups] * np.exp(terms - totals[groups])[:, None]
        return totals, self._errors(parts[None])[0]

    def refit(self, model: Model, workers: Workers) -> np.ndarray:
        """A base for each mode that fits where one row's chains ended, or NaN if it had none.

        A model that is blunter than its clusters wastes most of a run from their own rates.
        """
        units = model.visible.with_bits(model.n_hidden)
        labels = self.start.labels[0]
        members = labels == np.arange(self.start.bases.shape[1])[:, None]
        sums = np.einsum("mc,cu->mu", members, self.chains.average(_REFIT_SWEEPS, workers))
        with np.errstate(invalid="ignore"):
            fields = units.fields_at(sums / members.sum(axis=1)[:, None])
        bits = units.binary.units
        fields[:, bits] = fields[:, bits].clip(-_SUREST_BASE, _SUREST_BASE)
        return fields * self.start.bases[0].any(axis=0)  # a known cell has no base

    def pick(self, n_picks: int, rng: np.random.Generator) -> np.ndarray:
        """(row, pick) chains, drawn by weight."""
        n_rows, n_chains = self.log_importance.shape
        firsts = np.arange(n_rows)[:, None]
        edges = (self.shares.cumsum(axis=1) + firsts).ravel()
        picks = np.searchsorted(edges, firsts + rng.random((n_rows, n_picks)))
        return picks.clip(firsts * n_chains, (firsts + 1) * n_chains - 1)


def run_ais(
    model: Model,
    rows: np.ndarray,
    n_chains: int,
    n_steps: int,
    rng: np.random.Generator,
    workers: Workers,
    *,
    same_noise: bool = False,
    measured: np.ndarray | None = None,
    refitted: np.ndarray | None = None,
) -> AnnealedChains:
    """Anneals chains for each row. With ``same_noise`` no row's result depends on the others.

    ``measured`` holds the ``mode_shares`` of a shorter run, and ``refitted`` its ``refit``.
    """
    start = _start(model, rows, n_chains, measured, refitted)
    labels = start.labels
    firsts = np.arange(len(rows))[:, None]
    clamp = None if np.isnan(rows).all() else rows.repeat(n_chains if len(rows) > 1 else 1, axis=0)
    bases = np.vstack(list(start.bases))
    chains = model.population(labels.size, np.random.default_rng(0), clamp=clamp, bases=bases)
    chains.reseed(rng, len(rows) if same_noise else 1)
    chains.rebase((firsts * start.bases.shape[1] + labels).ravel())
    chains.sweep(np.zeros((1, 1)), workers)
    stages = _stages(_path(model, n_steps), start.bases.shape[1])
    uniforms = rng.random((len(stages), 1 if same_noise else len(rows), n_chains))
    counts = (labels[:, :, None] == np.arange(start.bases.shape[1])).sum(axis=1)
    first = start.log_shares[firsts, labels] - np.log(counts[firsts, labels])
    first -= np.reshape(model.visible.energy(rows), (-1, 1))
    return AnnealedChains(
        chains, first + _anneal(chains, start, labels, stages, uniforms, workers), start
    )


def run_reverse_ais(
    model: Model, forward: AnnealedChains, n_steps: int, rng: np.random.Generator, workers: Workers
) -> AnnealedChains:
    """Anneals back from one row's forward chains, resampled. The weights estimate 1 / Z."""
    start = forward.start
    n_chains = forward.chains.n_chains
    chains = forward.chains.take(forward.pick(n_chains, rng)[0], rng)
    labels = rng.choice(start.bases.shape[1], (1, n_chains), p=np.exp(start.log_shares[0]))
    stages = [betas[::-1] for betas in _stages(_path(model, n_steps), start.bases.shape[1])[::-1]]
    uniforms = rng.random((len(stages), 1, n_chains))
    gains = _anneal(chains, start, labels, stages, uniforms, workers)
    return AnnealedChains(chains, gains - np.log(n_chains), start._replace(labels=0 * labels))
