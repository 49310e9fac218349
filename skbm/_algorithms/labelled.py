"""A restricted machine whose last column is a label, seen from its inputs.

Summing out the hidden units gives p(y | x) exactly (Larochelle and Bengio 2008). It is proportional
to exp(d_y + x'D_y) prod_j (1 + exp(b_j + x'W_j + U_yj)).
"""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skbm._algorithms import missing_values
from skbm._kernels import sums
from skbm._models.layered.model import LayeredModel
from skbm._utils.matrices import Matrix


class Labelled:
    """Rows hold the inputs alone. Each method comes in a second form for incomplete rows."""

    def __init__(self, joint: LayeredModel) -> None:
        self.joint = joint
        self.n_classes = int(joint.visible.sizes[-1])
        self.label = slice(joint.n_visible - self.n_classes, None)
        row_cost = joint.row_cost + 4 * self.n_classes * joint.n_hidden
        self.row_cost = row_cost
        self.incomplete_cost = self.n_classes * missing_values.row_cost(joint)

    def _widen(self, rows: Matrix) -> Matrix:
        """Appends the label's units to the rows, all off."""
        if sparse.issparse(rows):
            shape = rows.shape[0], self.joint.n_visible
            return sparse.csr_array((rows.data, rows.indices, rows.indptr), shape=shape)
        return np.pad(rows, ((0, 0), (0, self.n_classes)))

    def class_log_weights(self, rows: Matrix) -> np.ndarray:
        """log p(x, y) + log Z, with a column per class."""
        joint = self.joint
        wide = self._widen(rows)
        return (
            joint.visible_terms(wide)[:, None]
            + (0 if joint.direct is None else joint.to_label(wide))
            + joint.visible_bias[self.label]
            + joint.up.softplus_sums_with(joint.up.fields(wide), self.label)
        )

    def hidden_means(self, rows: Matrix) -> np.ndarray:
        up = self.joint.up
        chances = softmax(self.class_log_weights(rows), axis=1)
        fields = up.fields(self._widen(rows))
        means = np.zeros((rows.shape[0], up.n_outputs))
        given_class = np.empty_like(means)
        for shift, chance in zip(up.matrix[self.label, : up.width], chances.T, strict=True):
            sums.sigmoid(fields + shift, given_class)
            means += chance[:, None] * given_class
        return means

    def with_each_class(self, rows: np.ndarray) -> np.ndarray:
        each_class = np.tile(np.eye(self.n_classes), (len(rows), 1))
        return np.hstack([rows.repeat(self.n_classes, 0), each_class])

    def class_log_weights_of_incomplete(self, rows: np.ndarray) -> np.ndarray:
        return missing_values.log_weights(self.joint, self.with_each_class(rows)).reshape(
            len(rows), -1
        )

    def hidden_means_of_incomplete(self, rows: np.ndarray) -> np.ndarray:
        unlabelled = np.pad(rows, ((0, 0), (0, self.n_classes)), constant_values=np.nan)
        return missing_values.hidden_means(self.joint, unlabelled)
