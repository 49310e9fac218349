"""Which direct edges between columns a layered machine learns, and where they start."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from skbm._models.graph.edges import Edges
from skbm._models.layered.model import LayeredModel
from skbm._models.units.lateral import NO_EDGES, Lateral
from skbm._training.dataset import Dataset
from skbm._training.neighbourhoods import LinearNeighbourhood
from skbm._training.partial_correlations import choose_edges, read_scores
from skbm._training.selection import edges_suffice, select_edges
from skbm._training.trainer import Start
from skbm._utils.checks import check_size
from skbm._utils.repeats import as_repeats
from skbm._utils.threads import slices

_BYTES_PER_EDGE = 200
_CELLS_TO_SELECT = 2**24
_MOST_HALVINGS = 3
_USUAL_PACE = 2
_FASTEST_PACE = 8
_SLACK = 0.01  # a chain then crosses a hard rule several times in its life
_CELLS_FOR_MEANS = 2**21
_CONFINED = 0.1  # of a score's variance is left


def _normal_scores(dataset: Dataset) -> Lateral:
    """The normal scores of the ordered columns, with no couplings yet."""
    visible = dataset.visible
    ordered = {column: own for column, own in dataset.coder.ordinals.items() if own.size > 1}
    scores = sparse.lil_array((visible.n_units, len(ordered)))
    for score, (column, levels) in enumerate(ordered.items()):
        scores[visible.starts[column] + np.arange(levels.size), score] = levels.scores
    return Lateral(visible, scores, sparse.csr_array((len(ordered), len(ordered))))


def _every_pair(owners: np.ndarray) -> np.ndarray:
    check_size(
        _BYTES_PER_EDGE * len(owners) ** 2 / 2,
        f"An edge between each two of {len(owners):,} bits, categories and numbers",
        "Select columns, or leave n_components at 'auto'.",
    )
    return np.array(np.nonzero(owners[:, None] < owners), np.int32)


def _by_likelihood_ratio(lateral: Lateral, start: Start) -> np.ndarray:
    n_scores = len(lateral.owners)
    pairs = _every_pair(lateral.owners)
    some = start.dataset.sample(_CELLS_TO_SELECT // n_scores, start.rng)
    values = read_scores(some, lateral.scores)
    weights = as_repeats(some.weights)
    units = LinearNeighbourhood.of_each(values, weights, np.bincount(lateral.owners), start.rng)
    offered = Edges(pairs[0], pairs[1], n_scores, n_scores)
    threshold = start.plan.start.edge_threshold
    for _ in range(_MOST_HALVINGS):
        edges = pairs[:, select_edges(units, offered, threshold, start.workers)]
        if not start.plan.start.relaxes_threshold or edges_suffice(units, edges, pairs):
            break
        threshold /= 2  # the truth is many weak edges, of which a few strong ones would keep little
    return edges


def edge_paces(lateral: Lateral, edges: np.ndarray, unit_means: np.ndarray) -> np.ndarray:
    """Each edge's rate, over the other weights'.

    An edge between rare values must grow larger, and is seen in fewer rows. Its noise also costs
    less likelihood. So it learns faster.
    """
    variances = unit_means @ lateral.scores**2 - (unit_means @ lateral.scores) ** 2
    rarities = 0.25**2 / variances.clip(1e-9)[edges].prod(axis=0)
    return np.minimum(_USUAL_PACE * rarities**0.25, _FASTEST_PACE)


def edge_slacks(model: LayeredModel, edges: np.ndarray, start: Start) -> np.ndarray:
    """How much of its covariance each edge of a table gives up.

    Where one column fixes another, a chain can change the two only by breaking their rule for a
    moment. If the rule were learnt exactly, chains would freeze and the shares would drift. Only
    the covariance within strata counts, since the shares of those are held in another way.
    """
    if not (model.lateral and model.n_hidden and edges.size) or model.visible.all_binary:
        return np.zeros(edges.shape[1])
    n_rows = _CELLS_FOR_MEANS // model.n_visible + 1
    some = start.dataset.sample(n_rows, start.rng)
    modes = start.modes
    rows = some.draw_with_labels(slice(None), start.rng)
    strata = modes.stratum_of(rows)
    scores = rows @ model.lateral.scores
    for stratum in np.unique(strata):
        own = scores[strata == stratum]
        means = np.nansum(own, axis=0) / (~np.isnan(own)).sum(axis=0).clip(1)
        scores[strata == stratum] = np.nan_to_num(own - means)
    by_score = np.ascontiguousarray(scores.T)
    shares = some.weights / some.weights.sum()
    covariances = [
        np.einsum("er,er,r->e", *by_score[edges[:, part]], shares)
        for part in slices(edges.shape[1], _CELLS_FOR_MEANS // len(shares) + 1)
    ]
    return _SLACK * np.concatenate(covariances)


def _confined_numbers(dataset: Dataset, rng: np.random.Generator) -> np.ndarray:
    """The ordered columns that a category all but fixes, as a district does a latitude.

    A coupling of the normal score could not be so tight, and still let chains change the category.
    So each of their levels gets an indicator.
    """
    visible = dataset.visible
    normal = _normal_scores(dataset)
    labelled = np.setdiff1d(visible.categorical.columns, list(dataset.coder.ordinals))
    if not (len(normal.owners) and len(labelled)):
        return np.zeros(0, int)
    some = dataset.sample(_CELLS_FOR_MEANS // visible.n_units + 1, rng)
    rows = some.dense_rows()
    scores = rows @ normal.scores
    variances_within = []
    known = 1.0 * ~np.isnan(scores)
    scores = np.nan_to_num(scores)
    for column in labelled.tolist():
        members = sparse.csr_array(rows[:, visible.column_of == column].T > 0.5)
        counts = members @ known
        squares = members @ scores**2 - (members @ scores) ** 2 / counts.clip(1)
        n_free = (counts - 1).clip(0).sum(axis=0)
        variances_within.append((squares.sum(axis=0) + 1) / (n_free + 1))
    return normal.owners[np.min(variances_within, axis=0) < _CONFINED]


def with_direct_edges(model: LayeredModel, start: Start) -> tuple[LayeredModel, np.ndarray]:
    """The model with a score for every bit and category, and the pairs of scores that learn."""
    dataset = start.dataset
    plan = start.plan
    varies = np.isfinite(dataset.visible.counts) & (dataset.visible.counts > 1)
    unordered = np.setdiff1d(np.flatnonzero(varies), list(dataset.coder.ordinals))
    if plan.n_hidden:
        unordered = np.append(unordered, _confined_numbers(dataset, start.rng))
    lateral = (model.lateral or _normal_scores(dataset)).with_indicators(unordered)
    if len(lateral.columns) < 2:
        return model, NO_EDGES
    if plan.n_hidden:
        edges = choose_edges(dataset, lateral.scores, lateral.owners, start.rng)
    elif plan.start.edge_threshold:
        edges = _by_likelihood_ratio(lateral, start)
    else:
        edges = _every_pair(lateral.owners)
    if plan.n_hidden and not edges.size:
        return model, NO_EDGES
    return replace(model, lateral=lateral), edges
