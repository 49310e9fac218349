"""Every "auto", as a few formulas in the size of the work. No later step decides anything."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skbm._algorithms.schedule import Schedule
from skbm._kernels.isa import ADAM_DECAYS
from skbm._kernels.layout import round_up
from skbm._training.request import Request
from skbm._utils.checks import check_size

MEAN_UPDATE = 0.05  # the hidden units' running means cover some 20 batches
_TEMPERING_LEVELS = 16
_TEMPERING_ROUNDS = 2  # one for the even pairs and one for the odd
_CHEAP_STEPS = 5e8  # updates times weights: about a second
_PUZZLE_WIDTH = 16  # a few rows so narrow may state a whole rule, such as parity
_WEAK_PENALTY = 3e-4
_MOST_REPEATS, _MANY_ROWS = 10, 10_000  # that weights may count as, against the penalty
_FEW_ROWS = 1000
_EPOCHS_TO_OVERFIT = 50
_WITH_LABELS = "hybrid", "discriminative"
_TIED_PRIOR = 1.5  # the precision of a prior on weights that hold neighbours together
_FEWEST_HIDDEN = 32
_MOST_HIDDEN = 256
_ROWS_PER_HIDDEN = 100
_HIDDEN_PER_STRATUM = 16
GRAPH_HIDDEN = 8  # units, unless a graph has more to do
_MOST_FOR_EXACT = 14  # units; an exact fit then takes about as long as one with chains
_WIDEST_FOR_CHAINS = 4250  # Potts units, or 200 amino acids: more take the best part of an hour


class Workload(NamedTuple):
    """The figures of the rows that a plan depends on."""

    reading: str  # "bits", "grey", "counts" or "table"
    images: bool  # of bits or of grey levels
    is_grey: bool
    n_rows: int
    n_effective: float  # rows seen so far, counting a weight as that many repeats
    n_distinct: float  # the same, were every weight 1
    n_visible: int
    n_columns: float  # of which four categories or levels make one
    n_gaussian: int
    n_levels: int  # of all the ordinal columns
    entropy: float  # of independent columns, in nats: how much there is to overfit
    n_strata: int  # separate clusters
    apart: float  # the share of the rows that chains cannot reach from the main cluster
    dependence: Callable[[], tuple[float, float]]  # see profile.py; it takes a while
    n_classes: int
    labelled: float  # the share of the rows
    varies: bool  # whether any column does
    streaming: bool  # one pass of partial_fit

    @property
    def n_against_prior(self) -> float:
        """Huge weights, such as a survey's, show no more of the world than their rows do."""
        return min(self.n_effective, max(_MOST_REPEATS * self.n_distinct, _MANY_ROWS))


@dataclass(frozen=True)
class Plan:
    request: Request
    objective: str
    solver: str
    optimizer: str
    learning_rate: float
    batch_size: int
    n_iter: int
    n_sweeps: int
    n_chains: int
    alpha: float
    cooling: float = 1.0  # the last share of the run, over which the rate falls to zero
    cooling_power: int = 1  # of the linear fall
    streaming: bool = False
    usual_n_iter: int = 1
    has_few_rows: bool = False
    n_hidden: int = 0
    n_classes: int = 0
    sparsity: float = 0.0
    generative: float = 1.0  # the weight of log p(x, y), or of log p(x) if there is no label
    discriminative: float = 0.0  # the weight of log p(y | x)
    weighs_modes: bool = False  # whether modes that chains cannot cross between get weights
    finishes: bool = False  # whether the fit ends with a tilt of the visible biases
    pretrains: bool = False
    usual_alpha: float = math.inf
    edge_alpha: float = 0.0  # for a layered machine's direct edges
    finish_share: float = 0.5  # of training's work
    defers: bool = False  # whether the finish waits until p(x) is needed
    edge_threshold: float = 0.0  # if edges are chosen first: twice the log-likelihood that one adds
    learns_couplings: bool = False  # whether a layered machine's direct edges between columns do
    first_activity: float = 0.0  # of the hidden units, if not the usual
    first_spread: float = 0.0  # of the hidden units' inputs, if they start as random directions
    learns_edges: bool = True  # whether a classifier's direct edges move from where they start
    straight_levels: bool = False  # whether a column's weights stay linear in its normal scores
    refines_couplings: bool = False  # whether those of a table go beyond a Gaussian copula
    activation: str = "logistic"
    thresholds: tuple[float, float] = 0.5, 0.5  # of rectified units: their middle and their spread
    feature_variance: float = 16.0  # and their total variance
    passthrough: bool = False

    @property
    def schedule(self) -> Schedule | None:
        return self.request.schedule

    @property
    def has_persistent_chains(self) -> bool:
        return self.solver in ("pcd", "tempering") and self.generative > 0

    @property
    def validates_alpha(self) -> bool:
        """Early stopping, and a classifier's head start, have held-out rows of their own."""
        is_free = self.request.alpha is None and not self.request.early_stopping
        may_overfit = self.has_few_rows and self.n_iter >= _EPOCHS_TO_OVERFIT
        stands_alone = not (self.n_classes or self.request.is_compared)
        return is_free and may_overfit and self.weighs_modes and stands_alone

    @property
    def may_train_again(self) -> bool:
        """Only a fit whose length and rate were left to it."""
        return self.finishes and self.request.n_iter is None and self.request.learning_rate is None

    @property
    def n_temperatures(self) -> int:
        return _TEMPERING_LEVELS if self.solver == "tempering" else 1

    @property
    def l1(self) -> float:
        return 0.0 if self.edge_threshold else self.alpha * self.request.l1_ratio

    @property
    def l2(self) -> float:
        return self.alpha * (1 - self.request.l1_ratio)

    @property
    def sparsity_cost(self) -> float:
        return 0.0 if not self.sparsity else 0.1 if self.discriminative else 1.0

    def corrections(self, updates: np.ndarray) -> np.ndarray | float:
        """Adam's bias correction."""
        if self.optimizer != "adam":
            return 1.0
        momentum, power = ADAM_DECAYS
        return np.sqrt(1 - power ** (updates + 1)) / (1 - momentum ** (updates + 1))


def _or(asked: Any, automatic: Any) -> Any:
    return automatic if asked is None else asked


def _ramp(value: float, start: float, end: float) -> float:
    """From 0 to 1, in place of a threshold."""
    return float(np.clip((value - start) / (end - start), 0, 1))


def _count_hidden(request: Request, objective: str, work: Workload) -> int:
    """Where no column is passed through, a graph's hidden units alone must carry the features."""
    if request.n_hidden is not None:
        return request.n_hidden
    if request.family == "graph":
        return 64 if work.reading in ("grey", "counts") else GRAPH_HIDDEN
    if objective == "features":
        return _MOST_HIDDEN
    # Direct edges cannot tell separate clusters apart, so each of those needs units of its own.
    wanted = max(work.n_rows / _ROWS_PER_HIDDEN, _HIDDEN_PER_STRATUM * work.n_strata)
    return round_up(int(np.clip(wanted, _FEWEST_HIDDEN, _MOST_HIDDEN)))


def fits_exactly(n_visible: int, n_hidden: int | None) -> bool:
    return n_visible + _or(n_hidden, GRAPH_HIDDEN) <= _MOST_FOR_EXACT


def _objective(request: Request, work: Workload) -> str:
    return request.objective or ("features" if work.reading in ("grey", "counts") else "likelihood")


def _reads_as_words(work: Workload) -> bool:
    """For features, any bits but those of images are best trained as the words of a text are."""
    return work.reading == "counts" or (work.reading == "bits" and not work.images)


def _first_to_read_all(request: Request, *solvers: str) -> str:
    """The solver that was asked for, or else the first one that uses every parameter given."""
    if request.solver:
        return request.solver
    for solver in solvers:
        if not request.unread(solver):
            return solver
    raise ValueError("schedule sets the number of sweeps. Leave n_sweeps at 'auto'.")


def _solver(request: Request, objective: str, n_units: int, work: Workload) -> str:
    if request.family == "graph" and n_units <= _MOST_FOR_EXACT:
        return _first_to_read_all(request, "exact", "pcd", "anneal")
    # Chains that start from a document stay near its topic, and so tell which words go together.
    if objective == "features" and _reads_as_words(work):
        return _first_to_read_all(request, "cd", "pcd")
    return _first_to_read_all(request, "pcd", "anneal")


class Pace(NamedTuple):
    batch_size: float
    n_updates: float
    learning_rate: float
    alpha: float


def _pace_for_likelihood(
    request: Request, solver: str, adam: bool, n_hidden: int, tied: float, work: Workload
) -> Pace:
    noisiness = 1 if work.n_gaussian else min(2 * work.entropy / work.n_columns, 1.4) ** 1.5
    alpha = noisiness * work.entropy / (15 * max(work.n_against_prior, 400))
    # That takes the columns for mostly noise. Where they are closely tied, the weights are large.
    alpha -= tied * max(alpha - _TIED_PRIOR / max(work.n_against_prior, 400), 0)
    # A density can overfit without limit.
    alpha += 0.3 * work.n_gaussian / max(work.n_against_prior, 100)
    if solver == "exact":
        return Pace(min(work.n_rows, 20_000), 1000, 0.1, alpha)
    if solver == "pseudolikelihood":
        if request.l1_ratio:  # the extended Bayesian information criterion, with gamma = 1/2
            alpha = math.sqrt(math.log(work.n_effective * work.n_visible + 1) / work.n_effective)
        return Pace(min(work.n_rows, 2**24 / work.n_visible), 400, 0.1, alpha)
    patience = 200 if solver == "cd" else 100  # chains that restart learn tight constraints slowly
    n_updates = min(max(patience * math.sqrt(work.n_rows), 2000), 20_000)
    if work.n_visible > _PUZZLE_WIDTH or work.n_rows < 3:  # few rows teach little
        n_updates = min(n_updates, patience * max(work.n_effective / 10, 1))
    # A model far larger than its table has learnt the rows by heart after so many epochs.
    n_weights = work.n_visible * max(n_hidden, 1)
    n_updates = min(n_updates, max(_CHEAP_STEPS / n_weights, 100 * math.ceil(work.n_rows / 64)))
    # At an RBM's rate, ladders lag, and a deep machine digs modes that its chains never find.
    caution = 0.5 if solver == "tempering" or request.family == "deep" else 1
    if not adam:
        return Pace(10, 4 * n_updates, 0.05 * caution, alpha)
    rate = min(0.18 / math.sqrt(work.n_visible + n_hidden), 0.05) * caution
    if not n_hidden:  # the likelihood is then concave, and the noise of a small batch is pure loss
        return Pace(256, n_updates / 2, rate, alpha)
    return Pace(64, n_updates, rate, alpha)


def _with_plenty_of_rows(usual: Pace, work: Workload) -> Pace:
    """Past some 30,000 rows the noise of the steps costs more than overfitting does."""
    plenty = _ramp(work.n_rows, 30_000, 60_000)
    return Pace(
        usual.batch_size * (1 + 1.5 * plenty),
        usual.n_updates * (1 + plenty / 2),
        usual.learning_rate,
        usual.alpha * (1 - plenty / 2),
    )


def _with_couplings(usual: Pace, work: Workload) -> Pace:
    """Hidden units learn only what the couplings miss, and smoothing holds their weights too."""
    # Only large weights can keep samples out of the space between separate clusters.
    precision = _TIED_PRIOR / math.sqrt(work.n_strata)
    alpha = (precision + 0.3 * work.n_gaussian) / work.n_against_prior
    n_updates = min(usual.n_updates, max(50 * math.sqrt(work.n_rows), 800))
    return Pace(usual.batch_size, n_updates, 2 * usual.learning_rate, alpha)


def short_epochs(n_rows: int, n_models: int = 1) -> int:
    """For the imputer and the outlier detector, whose couplings do most of the work."""
    return math.ceil(20 * math.sqrt(n_rows / n_models**0.5) / math.ceil(n_rows / 64))


def _pace_for_features(usual: Pace, adam: bool, n_hidden: int, work: Workload) -> Pace:
    if not adam:
        n_updates = min(max(0.4 * min(usual.n_updates, 8000), work.n_rows / 2), 30_000)
        # Large steps stir the chains, and a short run on few rows then ends in a rugged model whose
        # own equilibrium is one or two of its pits. So it takes smaller steps and a firmer prior.
        rate = min(60 / work.entropy * (n_updates / 30_000) ** 0.3, 1.1)
        alpha = work.entropy * max(0.11 / max(work.n_against_prior, 3000), 5e-6)
        return Pace(32, n_updates, rate * min(16 / n_hidden**0.5, 1), alpha)
    n_updates = max(1.5 * math.sqrt(work.n_rows), 100)
    if _reads_as_words(work):  # a step is dear, and a small batch holds few of the words
        return Pace(min(max(work.n_rows / 8, 64), 500), n_updates, 2 * usual.learning_rate, 1e-4)
    # A penalty would wear away the random directions that a table's units start from.
    return usual._replace(n_updates=n_updates, alpha=1e-4) if work.reading == "table" else usual


def _pace_for_labels(usual: Pace, generative: float, work: Workload) -> Pace:
    """Held-out rows choose among so many updates or fewer. Stopping serves as the penalty."""
    batch_size = min(max(work.n_rows / 8, 64), 256) if work.reading == "counts" else 64
    return Pace(batch_size, usual.n_updates / 2, usual.learning_rate, generative * usual.alpha)


def _free_phase(
    request: Request, objective: str, solver: str, adam: bool, alpha: float, work: Workload
) -> tuple[float, float]:
    """The chains for each row of a batch, and their sweeps."""
    if solver == "tempering":
        return 1, _TEMPERING_ROUNDS
    if objective == "features":
        return 0.5, 1 if _reads_as_words(work) else np.clip(100 / work.entropy, 2, 3)
    if not adam or objective in _WITH_LABELS:
        return 0.5, 1
    if request.n_hidden == 0:  # chains are the only noise, and a rare mode can hold much covariance
        return 1, 3 if work.n_levels else 8
    # Chains mix slowly beside separate clusters, in depth, and in wide rows with large weights.
    weak = _ramp(alpha, 1.2 * _WEAK_PENALTY, _WEAK_PENALTY)
    slow = max(_ramp(work.apart, 0.03, 0.05), request.family == "deep")
    if work.n_levels:
        n_sweeps = 5.0
    else:
        slow = max(slow, weak * _ramp(work.n_columns, 100, 110))
        n_sweeps = 6 + weak * np.clip(work.n_columns / 7 - 6, 0, 9)
    return (1 + slow) / 2, n_sweeps + slow * (10 + 2 * weak - n_sweeps)


def _term_weights(request: Request, objective: str, work: Workload) -> tuple[float, float]:
    """The discriminative term is a mean over the labelled rows alone."""
    if objective not in _WITH_LABELS:
        return 1.0, 0.0
    # The generative term acts as a prior, worth so many rows. Only images and rows without labels
    # have much to tell through it; elsewhere it takes hidden units from the labels.
    n_prior = 50 if work.images or work.labelled < 1 else 2
    generative = min(n_prior / (work.n_effective * (work.labelled or 1)), 1.0)
    return (objective == "hybrid") * _or(request.generative_weight, generative), 1 / (
        work.labelled or 1
    )


def _feature_variance(work: Workload) -> float:
    """Beside a table's own columns, few rows can afford only a little from the hidden units."""
    if work.reading == "table":
        return 16.0 * min(work.n_effective / 1000, 1)
    return 8.0 if _reads_as_words(work) else 16.0


def make_plan(request: Request, work: Workload) -> Plan:
    objective = _objective(request, work)
    n_hidden = _count_hidden(request, objective, work)
    solver = _solver(request, objective, work.n_visible + n_hidden, work)
    # Adam magnifies the noise of pixels that are seldom on, which features do not need.
    words = _reads_as_words(work)
    plain_steps = objective == "features" and work.reading != "table" and not words
    optimizer = request.optimizer or ("sgd" if plain_steps else "adam")
    adam = optimizer == "adam"
    weights = _term_weights(request, objective, work)
    by_chains = solver not in ("exact", "pseudolikelihood")
    coherence, ties = work.dependence() if objective == "likelihood" and by_chains else (0.0, 0.0)
    # Separate clusters tie columns too, but within each the columns may be mere noise.
    whole = 1 - _ramp(work.apart, 0.03, 0.05)
    # Where many columns move as one, units that start rarely on all wake up together, faster than
    # the means that centre their gradient can follow; and the chains lag that one direction.
    stiffness = whole * _ramp(coherence, 1.5, 3)
    tied = max(whole * _ramp(ties, 0.07, 0.13), stiffness)
    selects = solver == "pseudolikelihood" and not work.streaming
    pace = _pace_for_likelihood(request, solver, adam, n_hidden, tied, work)
    if objective == "features":
        pace = _pace_for_features(pace, adam, n_hidden, work)
    elif objective in _WITH_LABELS:
        pace = _pace_for_labels(pace, weights[0], work)
    usual_batch_size = pace.batch_size
    if objective == "likelihood" and adam and by_chains and work.reading == "bits":
        pace = _with_plenty_of_rows(pace, work)
    elif objective == "likelihood" and adam and n_hidden and work.n_levels:
        pace = _with_couplings(pace, work)
    # A table's edges start from a fitted pairwise model, which has a penalty of its own.
    plain_alpha = pace.alpha / 10 if work.n_levels else pace.alpha
    pace = pace._replace(alpha=_or(request.validated_alpha, pace.alpha))

    batch_size = _or(request.batch_size, math.ceil(pace.batch_size))
    alpha = float(_or(request.alpha, pace.alpha))
    usual_n_iter = (
        math.ceil(pace.n_updates / math.ceil(work.n_rows / batch_size)) if work.varies else 1
    )
    per_row, n_sweeps = _free_phase(request, objective, solver, adam, alpha, work)
    per_row *= usual_batch_size / pace.batch_size
    n_chains = math.ceil(np.clip(per_row * batch_size, min(batch_size, 16), 256))
    n_chains = min(batch_size, work.n_rows) if solver == "cd" else _or(request.n_chains, n_chains)
    rich = objective == "features" and not adam and work.entropy > 60  # simpler rows gain nothing
    passes = work.reading in ("table", "counts") or (objective == "features" and not work.is_grey)
    cools = request.learning_rate_schedule == "linear" and not work.streaming
    plan = Plan(
        request=request,
        objective=objective,
        solver=solver,
        optimizer=optimizer,
        learning_rate=float(_or(request.learning_rate, pace.learning_rate)),
        batch_size=batch_size,
        n_iter=1 if work.streaming else _or(request.n_iter, usual_n_iter),
        n_sweeps=_or(request.n_sweeps, math.ceil(n_sweeps)),
        n_chains=n_chains,
        alpha=alpha,
        cooling=float(cools),
        # Such a machine is defined by its covariances, and only small last steps average the noise.
        cooling_power=3 if by_chains and not n_hidden else 1,
        streaming=work.streaming,
        usual_n_iter=usual_n_iter,
        has_few_rows=work.n_rows < _FEW_ROWS,
        n_hidden=n_hidden,
        n_classes=work.n_classes,
        sparsity=_or(request.sparsity, 0.12 * rich),
        generative=weights[0],
        discriminative=weights[1],
        weighs_modes=solver == "pcd" and adam and objective in ("likelihood", "generative"),
        # Only a rate that has fallen to zero marks an end, and a plain step must stay plain.
        finishes=cools and (objective == "features" or (adam and by_chains)),
        pretrains=not work.streaming and _or(request.pretrain, True),
        usual_alpha=pace.alpha,
        # Held-out rows say what the hidden units may add, and leave the plain model as it is.
        edge_alpha=_or(request.alpha, plain_alpha) if n_hidden else alpha,
        finish_share=0.5 if objective in ("likelihood", "generative") else 3.0,
        defers=objective not in ("likelihood", "generative"),
        edge_threshold=selects * (alpha * request.l1_ratio) ** 2 * work.n_effective,
        learns_couplings=objective == "likelihood"
        and (request.family == "edges" or (request.family == "layers" and work.n_levels > 0)),
        first_activity=0.5 * stiffness,
        first_spread=(work.reading == "table")
        * {"features": 0.3, "hybrid": 2.0, "discriminative": 2.0}.get(objective, 0),
        thresholds=(-0.5, 0.0) if words else (0.5, 0.5 * (work.reading == "table")),
        feature_variance=_feature_variance(work),
        learns_edges=work.streaming or objective not in _WITH_LABELS,
        refines_couplings=objective != "features" and n_hidden > 0,
        straight_levels=objective == "features",
        activation=request.activation
        or ("rectified" if objective == "features" or work.reading == "table" else "logistic"),
        passthrough=_or(request.passthrough, passes),
    )
    check_size(
        16
        * (n_chains * plan.n_temperatures + min(batch_size, work.n_rows))
        * (work.n_visible + n_hidden),
        f"Batches of {batch_size:,} rows and {n_chains:,} chains",
        request.advice("Lower", "batch_size", "n_chains", "n_components") + ".",
    )
    return plan


def make_potts_plan(
    request: Request, n_sites: int, n_states: int, n_listed: int | None, n_effective: float
) -> Plan:
    """An epoch is one update. ``n_listed`` is the number of pairs, if they are held as a list.

    A rate of 0 stands for one that follows the data's curvature.
    """
    reach = n_sites if n_listed is None else 1 + 2 * n_listed / n_sites  # of a site's couplings
    width = (
        n_states * math.sqrt(n_sites * reach) * (1 if n_listed is None else 4)
    )  # lists are slower
    usual = "pcd" if width <= _WIDEST_FOR_CHAINS else "pseudolikelihood"
    solver = _first_to_read_all(request, usual, "pcd")
    # Against the whole log-likelihood. A site's noise adds up over its couplings, so it grows with
    # them; samples need a lighter one, though under too light a one the chains lag the model.
    rate = float(np.clip(2.8 / reach, 0.003, 0.05))
    if by_chains := solver == "pcd":
        penalty = 1 + (reach / 23) ** 1.5
        rate = 0.0 if n_listed is None else rate / 4
        n_iter = 2000
        n_chains = 1024 if n_sites < 100 else 512
    else:
        penalty = 1 + (reach / 29) ** 2
        n_iter = int(np.clip(12_000 / reach, 48, 200))
        n_chains = 2048
    n_chains = _or(request.n_chains, n_chains)
    check_size(20.0 * n_chains * n_sites, f"n_chains={n_chains}", "Lower it.")
    return Plan(
        request=request,
        objective="likelihood",
        solver=solver,
        optimizer="natural" if by_chains and n_listed is None else "adam",
        learning_rate=_or(request.learning_rate, rate),
        batch_size=n_chains,
        n_iter=_or(request.n_iter, n_iter),
        n_sweeps=_or(request.n_sweeps, int(np.clip(reach / 8, 2, 20))),
        n_chains=n_chains,
        alpha=_or(request.alpha, penalty / n_effective),
        cooling=1 / 3 if by_chains else 1 / 2,
        finishes=by_chains,
        finish_share=0.25,
    )


class PatchPlan(NamedTuple):
    request: Request  # for the machine that learns the filters
    n_patches: int
    activation: str
    feature_variance: float  # in all. Photographs are noisy, and need a linear model held back.
    from_k_means: bool


def make_patch_plan(request: Request, reading: str) -> PatchPlan:
    """For "strokes", "photographs" or "signals"."""
    usual: dict[str, Any] = {"n_iter": 12, "sparsity": 0.01, "n_sweeps": 1, "alpha": 1e-5}
    if reading == "strokes":
        found = 100_000, "logistic", 500.0
    elif reading == "photographs":  # from a random start, the machine's filters do worse
        usual |= {"n_iter": 1, "sparsity": 0.015, "solver": "cd", "learning_rate": 0.001}
        found = 100_000, "rectified", 25.0
    else:  # longer training makes the filters alike, and the features worse
        usual |= {"n_iter": 1, "sparsity": 0.1}
        found = 8000, "step", 300.0
    chosen = {name: _or(getattr(request, name), value) for name, value in usual.items()}
    return PatchPlan(replace(request, **chosen), *found, reading == "photographs")
