"""The public weights of a restricted machine, which ``RBM`` and ``RBMClassifier`` share.

Inside, a Gaussian column is standardised to z = (v - m) / s, and its energy is
precision z**2 / 2 - a z - z W h. The attributes are in the user's units, and in the usual form
(v - a)**2 / (2 variance) - v W h / variance.
"""

from dataclasses import replace

import numpy as np

from skbm._estimators.columns import Columns
from skbm._estimators.normalised import NormalisedMachine
from skbm._inference.restricted import RestrictedMachine
from skbm._inference.units.layer import VisibleLayer
from skbm._training.restricted import RestrictedLearner, initial_machine
from skbm._training.settings import Settings
from skbm._training.table import Table
from skbm._utils.checks import as_floats, check_count, check_size


class RestrictedWeights(NormalisedMachine):
    def _check_size(self, table: Table) -> None:
        n_visible, n_hidden = table.layer.n_units, check_count(self.n_components, "n_components")
        request = f"An RBM of {n_visible:,} visible and {n_hidden:,} hidden units"
        check_size(48 * n_visible * n_hidden, request, "Lower n_components, or select columns.")

    def _learner(
        self, table: Table, visible_base: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> RestrictedLearner:
        state = self._training.get("learner")
        if state is None:
            machine = initial_machine(
                table.layer, visible_base, self.n_components, settings.sparsity, rng
            )
        else:
            machine = replace(self._machine(), visible_base=visible_base)
        return RestrictedLearner(machine, settings, len(table), state or {}, rng)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        n_visible, n_hidden = int(np.maximum(self._coding["kinds"], 1).sum()), self._n_features_out
        return {
            "components_": (n_hidden, n_visible),
            "intercept_visible_": (n_visible,),
            "intercept_hidden_": (n_hidden,),
            "variances_": self._coding["scales"].shape,
        }

    def _weight_arrays(self) -> list[np.ndarray]:
        shapes = self._shapes()
        arrays = [as_floats(getattr(self, name), name) for name in shapes]
        for (name, shape), array in zip(shapes.items(), arrays, strict=True):
            if array.shape != shape or not np.isfinite(array).all():
                raise ValueError(
                    f"{name} must be finite and of shape {shape}, as fit left it; got shape "
                    f"{array.shape}. Restore it, or fit again."
                )
        if (arrays[3] <= 0).any():
            raise ValueError("variances_ must be positive. Restore it, or fit again.")
        return arrays

    def _machine(self) -> RestrictedMachine:
        components, visible_bias, hidden_bias, variances, *label = self._weight_arrays()
        columns, weights = Columns(self._coding), components.T
        kinds, units = columns.layer.kinds, columns.layer.gaussian.units
        if len(units):
            weights, visible_bias = weights.copy(), visible_bias.copy()
            hidden_bias = hidden_bias + np.einsum(
                "v,vh->h", columns.centres / variances, weights[units]
            )
            weights[units] *= (columns.scales / variances)[:, None]
            visible_bias[units] = (
                (visible_bias[units] - columns.centres) * columns.scales / variances
            )
        if label:
            weights, visible_bias = (
                np.vstack([weights, label[0].T]),
                np.append(visible_bias, label[1]),
            )
            kinds = np.append(kinds, len(label[1]))
        bases = np.split(self._base, [len(visible_bias)])
        layer = VisibleLayer(kinds, columns.scales**2 / variances)
        return RestrictedMachine(weights, visible_bias, hidden_bias, bases[0], bases[1], layer)

    def _store(self, machine: RestrictedMachine) -> None:
        columns, gaussian = Columns(self._coding), machine.layer.gaussian
        inputs, units = slice(columns.layer.n_units), gaussian.units
        weights, visible_bias = machine.weights[inputs].copy(), machine.visible_bias[inputs].copy()
        shift = np.einsum("v,vh->h", columns.centres / columns.scales, weights[units])
        weights[units] *= (columns.scales / gaussian.precisions)[:, None]
        visible_bias[units] = (
            columns.centres + visible_bias[units] * columns.scales / gaussian.precisions
        )
        self.components_, self.intercept_visible_ = weights.T, visible_bias
        self.intercept_hidden_ = machine.hidden_bias - shift
        self.variances_ = columns.scales**2 / gaussian.precisions
        self._base = np.concatenate([machine.visible_base, machine.hidden_base])

    def _energy_shift(self) -> float:
        columns = Columns(self._coding)
        offsets = (
            np.asarray(self.intercept_visible_)[columns.layer.gaussian.units] - columns.centres
        )
        return float((offsets**2 / self.variances_).sum() / 2)
