"""Which direct edges between columns a layered machine learns, and where they start."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from skbm._models.graph.edges import Edges
from skbm._models.layered.model import LayeredModel
from skbm._models.units.lateral import NO_EDGES, Lateral
from skbm._training.partial_correlations import choose_edges, read_scores
from skbm._training.selection import LinearRegressions, select_edges
from skbm._training.table import Table
from skbm._training.trainer import Start
from skbm._utils.checks import check_size
from skbm._utils.repeats import as_repeats

_BYTES_PER_EDGE = 200
_CELLS_TO_SELECT = 2**24


def _normal_scores(table: Table) -> Lateral:
    """Of the ordered columns, with no couplings yet."""
    visible = table.visible
    ordered = {column: own for column, own in table.coder.ordinals.items() if own.size > 1}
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
    n_scores, pairs = len(lateral.owners), _every_pair(lateral.owners)
    some = start.table.sample(_CELLS_TO_SELECT // n_scores, start.rng)
    values, weights = read_scores(some, lateral.scores), as_repeats(some.weights)
    regressions = LinearRegressions.of(values, weights, np.bincount(lateral.owners), start.rng)
    offered = Edges(pairs[0], pairs[1], n_scores, n_scores)
    return pairs[:, select_edges(regressions, offered, start.plan.edge_threshold, start.workers)]


def with_direct_edges(model: LayeredModel, start: Start) -> tuple[LayeredModel, np.ndarray]:
    """The model with a score for every bit and category, and the pairs of scores that learn."""
    table, plan = start.table, start.plan
    varies = np.isfinite(table.visible.counts) & (table.visible.counts > 1)
    unordered = np.setdiff1d(np.flatnonzero(varies), list(table.coder.ordinals))
    lateral = (model.lateral or _normal_scores(table)).with_indicators(unordered)
    if len(lateral.columns) < 2:
        return model, NO_EDGES
    if plan.n_hidden:
        edges = choose_edges(table, lateral.scores, lateral.owners, plan.edge_evidence, start.rng)
    elif plan.edge_threshold:
        edges = _by_likelihood_ratio(lateral, start)
    else:
        edges = _every_pair(lateral.owners)
    if plan.n_hidden and not edges.size:
        return model, NO_EDGES
    return replace(model, lateral=lateral), edges
