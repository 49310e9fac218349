"""One fit of a Potts model: its settings, its updates, and when they stop."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from skbm._models.potts.model import PottsModel
from skbm._models.potts.statistics import agreement, new_triangle
from skbm._models.potts.tiles import Tiles
from skbm._training.clusters import rows_to_cluster
from skbm._training.potts.optimisers import Adam, NaturalGradient
from skbm._training.potts.subfamilies import with_right_shares, with_subfamilies
from skbm._training.potts.trainer import PottsTrainer
from skbm._training.settings import is_auto
from skbm._utils.advice import warn_unsure
from skbm._utils.checks import check_count, check_number, check_option, check_size

CURVES = ("update", "learning_rate", "train_loss", "pearson", "slope")
_WIDEST_FOR_CHAINS = 4300  # units, or 200 amino acids: past that they take the best part of an hour
_CHECK_EVERY = 50  # updates
_POOLED = 10  # looks at the chains behind each Pearson correlation
_PATIENCE = 3  # checks
_LEAST_SLOPE = 0.9  # a correlation alone is near 1 as soon as the pattern is right, however faint
_COOLING = 0.5  # updates at a falling rate, over those before
_FRESH_SHARE, _WALKS_SHARE = 0.1, 0.05  # of training's sweeps
_SHORTFALL = 0.03
_PROBE_ROWS = 256
_CYCLES_A_MINUTE = 1.5e11
_NOTABLE_BYTES, _NOTABLE_MINUTES = 2 * 2**30, 20


class PottsSettings(NamedTuple):
    solver: str
    alpha: float
    learning_rate: float | None  # None until the data's curvature is known
    n_iter: int
    n_chains: int
    n_sweeps: int
    target_pearson: float


def check_memory(n_sequences: int, tiles: Tiles) -> float:
    """The bytes of the pair sums, four triangles, the 16-bit table, and the sequences' copies."""
    size = 14.0 * tiles.width**2 + 16.0 * n_sequences * tiles.n_sites
    request = f"Fitting {tiles.n_sites:,} columns of {tiles.n_states} states"
    check_size(size, request, "Fit one domain at a time, or drop the columns that are mostly gaps.")
    return size


def _given(params: dict[str, Any], name: str, default: Any, minimum: int | None = None) -> Any:
    if is_auto(params[name]):
        return default
    if minimum is None:
        return check_number(params[name], name, closed="left" if name == "alpha" else "neither")
    return check_count(params[name], name, minimum)


def choose_settings(params: dict[str, Any], tiles: Tiles, n_effective: float) -> PottsSettings:
    solver = check_option(params["solver"], "solver", ("auto", "pcd", "pseudolikelihood"))
    n_sites = tiles.n_sites
    if solver == "auto":
        solver = "pcd" if tiles.width <= _WIDEST_FOR_CHAINS else "pseudolikelihood"
    # Against the whole log-likelihood. A site's noise adds up over its couplings, so it grows with
    # them; samples need a lighter one, though under too light a one the chains lag the model.
    if solver == "pseudolikelihood":
        penalty, rate = 1 + (n_sites / 29) ** 2, float(np.clip(0.9 / n_sites, 0.005, 0.05))
        n_iter, n_chains = 300 if n_sites < 100 else 200, 1024
    else:
        penalty, rate = 1 + (n_sites / 23) ** 1.5, None
        n_iter, n_chains = 2000, 1024 if n_sites < 100 else 512
    settings = PottsSettings(
        solver,
        _given(params, "alpha", penalty / n_effective),
        _given(params, "learning_rate", rate),
        _given(params, "n_iter", n_iter, 1),
        _given(params, "n_chains", n_chains, 2),
        _given(params, "n_sweeps", int(np.clip(n_sites / 8, 2, 20)), 1),
        check_number(params["target_pearson"], "target_pearson", 0, 1, "right"),
    )
    check_size(20.0 * settings.n_chains * n_sites, f"n_chains={settings.n_chains}", "Lower it.")
    return settings


def announce(settings: PottsSettings, tiles: Tiles, n_bytes: float, chosen_length: bool) -> None:
    """Says what a large fit will take, before it takes it."""
    n_sweeps = 5 + settings.n_sweeps * (settings.solver == "pcd")
    cycles = settings.n_chains * n_sweeps * tiles.sweep_cost + 15 * tiles.width**2
    minutes = settings.n_iter * cycles / _CYCLES_A_MINUTE
    if n_bytes > _NOTABLE_BYTES or (minutes > _NOTABLE_MINUTES and not chosen_length):
        warnings.warn(
            f"This fit takes {n_bytes / 2**30:.1f} GiB, and up to about {minutes:,.0f} minutes on "
            "one thread. Set n_iter to choose its length, n_jobs to use more threads, or "
            "verbose=True to watch it.",
            stacklevel=3,
        )


class PottsRun:
    def __init__(
        self, trainer: PottsTrainer, settings: PottsSettings, rng: np.random.Generator
    ) -> None:
        self.trainer, self.settings, self.rng = trainer, settings, rng
        self.curves: dict[str, list[float]] = {name: [] for name in CURVES}
        self.n_iter, self.pearson = 0, np.nan
        self._probe = trainer.symbols[trainer.draw_rows(_PROBE_ROWS, rng)]

    def _record(self, rate: float, pearson: float = np.nan, slope: float = np.nan) -> None:
        scores = self.trainer.model().site_log_likelihoods(self._probe, self.trainer.workers)
        point = self.n_iter, rate, float(-scores.sum(axis=1).mean()), pearson, slope
        for name, value in zip(CURVES, point, strict=True):
            self.curves[name].append(value)

    def train(self) -> PottsModel:
        trainer, rng, by_chains = self.trainer, self.rng, self.settings.solver == "pcd"
        if by_chains:
            self._follow_chains()
        else:
            self._follow_data()
        typical = trainer.symbols[trainer.draw_rows(rows_to_cluster(len(trainer.base)), rng)]
        model = with_subfamilies(trainer.model(), typical, rng)
        if not by_chains:
            return model
        settings = self.settings
        remedy = f"Raise n_sweeps (now {settings.n_sweeps}) or alpha (now {settings.alpha:.2g})."
        self._check_fresh_chains(remedy)
        n_sweeps = _WALKS_SHARE * self.n_iter * settings.n_chains * settings.n_sweeps
        return with_right_shares(model, typical, n_sweeps, remedy, rng, trainer.workers)

    def _follow_data(self) -> None:
        trainer, settings = self.trainer, self.settings
        adam = Adam(trainer, settings.alpha)
        rows, shares = np.arange(len(trainer.shares)), trainer.shares
        assert settings.learning_rate
        for self.n_iter in range(1, settings.n_iter + 1):
            if len(trainer.shares) > settings.n_chains:
                rows, counts = np.unique(
                    trainer.draw_rows(settings.n_chains, self.rng), return_counts=True
                )
                shares = counts / settings.n_chains
            rate = settings.learning_rate * min(1, 2 * (1 - (self.n_iter - 1) / settings.n_iter))
            adam.ascend(trainer.pseudolikelihood_gradient(rows, shares), rate)
            trainer.workers.report(1, "update")
            if self.n_iter % _CHECK_EVERY == 0 or self.n_iter == settings.n_iter:
                self._record(rate)

    def _has_settled(self) -> bool:
        """Whether the chains have reached the target, or no longer get nearer to the data."""
        pearsons, slopes = np.array(self.curves["pearson"]), np.array(self.curves["slope"])
        if len(pearsons) < 2 * _PATIENCE:
            return False
        if pearsons[-1] >= self.settings.target_pearson and slopes[-1] >= _LEAST_SLOPE:
            return True
        misfits = 1 - 2 * slopes + (slopes / pearsons.clip(1e-3)) ** 2  # over the data's own square
        earlier, recent = misfits[-2 * _PATIENCE :].reshape(2, -1).mean(axis=1)
        return self.settings.target_pearson < 1 and recent > 0.98 * earlier

    def _follow_chains(self) -> None:
        trainer, settings, workers = self.trainer, self.settings, self.trainer.workers
        natural = NaturalGradient(trainer, settings.alpha)
        first_rate = settings.learning_rate or 0.15 / max(natural.curvature, 1.5)
        self.settings = settings._replace(learning_rate=first_rate)
        chains, pooled = trainer.chains(settings.n_chains, self.rng), new_triangle(trainer.tiles)
        cools_at, ends_at, n_pooled = int(settings.n_iter / (1 + _COOLING)), settings.n_iter, 0
        while self.n_iter < ends_at:
            rate = first_rate * min(1, (ends_at - self.n_iter) / (ends_at - cools_at))
            chains.sweep(np.ones((settings.n_sweeps, 1)), workers)
            natural.ascend(trainer.likelihood_gradient(chains.symbols()), rate)
            workers.report(1, "update")
            self.n_iter += 1
            if self.n_iter % (_CHECK_EVERY // _POOLED) == 0 or self.n_iter == ends_at:
                trainer.measured.add_connected(pooled, workers)
                n_pooled += 1
            if self.n_iter % _CHECK_EVERY == 0 or self.n_iter == ends_at:
                pearson, slope = agreement(trainer.wanted, pooled)
                self._record(rate, pearson, slope / n_pooled)
                workers.show(f"Pearson {pearson:.3f}")
                pooled[:], n_pooled = 0, 0
                if self.n_iter < cools_at and self._has_settled():
                    cools_at = self.n_iter
                    ends_at = min(
                        ends_at, round(cools_at * (1 + _COOLING) / _CHECK_EVERY) * _CHECK_EVERY
                    )

    def _check_fresh_chains(self, remedy: str) -> None:
        """Training chains can keep up with the data in a model whose equilibrium does not."""
        trainer, settings, workers = self.trainer, self.settings, self.trainer.workers
        chains, pooled = trainer.chains(settings.n_chains, self.rng), new_triangle(trainer.tiles)
        spacing = int(_FRESH_SHARE * self.n_iter * settings.n_sweeps / (2 * _POOLED)) + 1
        chains.sweep(np.ones((_POOLED * spacing, 1)), workers)
        for _ in range(_POOLED):
            chains.sweep(np.ones((spacing, 1)), workers)
            trainer.likelihood_gradient(chains.symbols())
            trainer.measured.add_connected(pooled, workers)
        self.pearson, reached = agreement(trainer.wanted, pooled)[0], self.curves["pearson"][-1]
        if self.pearson < reached - _SHORTFALL:
            warn_unsure(
                f"Fresh chains match the data's pair statistics with a Pearson correlation of "
                f"{self.pearson:.2f}, short of the training chains' {reached:.2f}, so samples may "
                "be less like the data than history_ suggests.",
                remedy,
            )
