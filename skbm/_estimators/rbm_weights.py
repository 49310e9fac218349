"""The public weights of a layered machine, which several estimators share.

Inside, a Gaussian column is standardised to z = (v - m) / s, and its energy is
precision z**2 / 2 - a z - z W h. The attributes are in the user's units, and in the usual form
(v - a)**2 / (2 variance) - v W h / variance.
"""

from typing import Any

import numpy as np
from scipy import sparse

from skbm._coding.columns import Columns
from skbm._estimators.fitted import Attributes, HeldWeights, stored_arrays
from skbm._inference.network import MAX_DENSE_UNITS, Network
from skbm._models.layered.model import LayeredModel
from skbm._models.units.lateral import Lateral
from skbm._models.units.units import Units
from skbm._utils.checks import as_csr, as_floats
from skbm._utils.matrices import Matrix

NAMES = ("components_", "intercept_visible_", "intercept_hidden_", "variances_")
COUPLING_NAMES = ("couplings_", "coupled_scores_")
LABEL_NAMES = ("label_components_", "intercept_label_", "coef_")
_MOST_DENSE_SCORES = 800


def _checked(attributes: Attributes, columns: Columns) -> list[np.ndarray]:
    n_inputs = columns.visible.n_units
    n_hidden = attributes["_n_hidden"]
    n_classes = len(attributes["_base"]) - n_inputs - n_hidden
    shapes = [(n_hidden, n_inputs), (n_inputs,), (n_hidden,), columns.scales.shape]
    if n_classes:
        shapes += [(n_hidden, n_classes), (n_classes,), (n_classes, n_inputs)]
        if np.shape(attributes["classes_"]) != (n_classes,):
            raise ValueError(f"classes_ must hold {n_classes} labels. Restore it, or fit again.")
    arrays = []
    for name, shape in zip(NAMES + LABEL_NAMES, shapes, strict=False):
        array = as_floats(attributes[name], name)
        arrays.append(array)
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(
                f"{name} must be finite and of shape {shape}, as fit left it; got shape "
                f"{array.shape}. Restore it, or fit again."
            )
    return arrays


def _as_matrix(value: Any, name: str) -> Matrix:
    return as_csr(value, name) if sparse.issparse(value) else as_floats(value, name)


def _is_symmetric(couplings: sparse.csr_array) -> bool:
    excess = abs(couplings - couplings.T) - 1e-5 * abs(couplings)
    return bool(np.isfinite(couplings.data).all() and (excess.data <= 1e-8).all())


def _lateral(couplings: Matrix, scores: Matrix, visible: Units, n_inputs: int) -> Lateral | None:
    n_scores = int(np.prod(scores.shape)) // n_inputs
    if (scores.shape, couplings.shape) == ((n_inputs, n_scores), (n_scores, n_scores)):
        if not n_scores:
            return None
        lateral = Lateral(visible, scores, couplings)
        if _is_symmetric(lateral.couplings) and lateral.is_valid:
            return lateral
    raise ValueError(
        "couplings_ must be finite and symmetric, and coupled_scores_ as fit left it. Restore "
        "them, or fit again."
    )


def write_couplings(lateral: Lateral | None, n_inputs: int) -> Attributes:
    if lateral is None:
        return {"couplings_": np.zeros((0, 0)), "coupled_scores_": np.zeros((n_inputs, 0))}
    couplings = lateral.couplings.copy()
    scores = lateral.scores[:n_inputs]
    if len(lateral.owners) > _MOST_DENSE_SCORES:
        return {"couplings_": couplings, "coupled_scores_": scores}
    return {"couplings_": couplings.toarray(), "coupled_scores_": scores.toarray()}


def read(attributes: Attributes, columns: Columns) -> HeldWeights:
    arrays = _checked(attributes, columns)
    components, visible_bias, hidden_bias, variances, *label = arrays
    if (variances <= 0).any():
        raise ValueError("variances_ must be positive. Restore it, or fit again.")
    weights = components.T
    kinds = columns.visible.kinds
    units = columns.visible.gaussian.units
    offsets = visible_bias[units] - columns.centres
    if len(units):
        weights = weights.copy()
        visible_bias = visible_bias.copy()
        hidden_bias = hidden_bias + np.einsum(
            "v,vh->h", columns.centres / variances, weights[units]
        )
        weights[units] *= (columns.scales / variances)[:, None]
        visible_bias[units] = offsets * columns.scales / variances
    direct = None
    if label:
        label_weights, label_bias, edges = label
        if edges.any():
            direct = np.pad(edges.T, ((0, len(edges)), (0, 0)))
            label_bias = label_bias + np.einsum("v,vc->c", columns.centres, direct[units])
            direct[units] *= columns.scales[:, None]
        else:  # without them a machine has cheaper sums, and log Z does not depend on them
            arrays = arrays[:-1]
        weights = np.vstack([weights, label_weights.T])
        visible_bias = np.append(visible_bias, label_bias)
        kinds = np.append(kinds, len(edges))
    visible = Units(kinds, columns.scales**2 / variances)
    model = LayeredModel(weights, visible_bias, hidden_bias, attributes["_base"], visible)
    model.direct = direct
    couplings, scores = (_as_matrix(attributes[name], name) for name in COUPLING_NAMES)
    model.lateral = _lateral(couplings, scores, visible, columns.visible.n_units)
    arrays += stored_arrays(couplings) + stored_arrays(scores)
    return HeldWeights(model, arrays, float((offsets**2 / variances).sum() / 2))


def write(model: LayeredModel, columns: Columns) -> Attributes:
    gaussian = model.visible.gaussian
    n_inputs = columns.visible.n_units
    units = gaussian.units
    spreads = columns.scales / gaussian.precisions
    weights = model.weights[:n_inputs].copy()
    visible_bias = model.visible_bias[:n_inputs].copy()
    shift = np.einsum("v,vh->h", columns.centres / columns.scales, weights[units])
    weights[units] *= spreads[:, None]
    visible_bias[units] = columns.centres + visible_bias[units] * spreads
    arrays = [weights.T, visible_bias, model.hidden_bias - shift, columns.scales * spreads]
    if n_inputs < model.n_visible:
        edges = np.zeros((n_inputs, model.n_visible - n_inputs))
        if model.direct is not None:
            edges[:] = model.direct[:n_inputs]
        edges[units] /= columns.scales[:, None]
        shift = np.einsum("v,vc->c", columns.centres, edges[units])
        arrays += [
            model.weights[n_inputs:].T.copy(),
            model.visible_bias[n_inputs:] - shift,
            edges.T,
        ]
    found = dict(zip(NAMES + LABEL_NAMES, arrays, strict=False))
    return found | write_couplings(model.lateral, n_inputs)


def as_network(model: LayeredModel) -> Network:
    """The model as a ``Network``, with the visible units first."""
    if not model.visible.all_binary:
        raise AttributeError(
            "network_ exists only for a machine whose units are all binary. Use interactions."
        )
    direct = None
    own = np.zeros(model.n_visible)
    if lateral := model.lateral:
        direct = lateral.scores @ lateral.between @ lateral.scores.T
        own = lateral.own
    block = sparse.csr_array(model.weights.T)
    weights = sparse.block_array([[direct, block.T], [block, None]], format="csr")
    biases = np.concatenate([model.visible_bias + own, model.hidden_bias])
    return Network(weights.toarray() if len(biases) <= MAX_DENSE_UNITS else weights, biases)
