"""Class labels and class weights, for both classifiers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import assert_all_finite, column_or_1d

from skbm._utils.checks import name_some
from skbm._utils.validation import is_absent


def _is_marker(y: np.ndarray, unlabeled: Any) -> np.ndarray:
    if unlabeled is None:
        return np.zeros(len(y), bool)
    if is_absent(np.array([unlabeled], object))[0]:
        return is_absent(y)
    if y.dtype.kind not in "OU":
        return y == unlabeled
    # Among text, NumPy and read_csv both turn -1 into "-1".
    known = y.astype(object)
    known[is_absent(y)] = None
    return (known == unlabeled) | (known == str(unlabeled))


def read_labels(y: Any, n_rows: int, unlabeled: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Which rows have a label, and those labels."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}.")
    labelled = ~_is_marker(y, unlabeled)
    labels = y[labelled]
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        if is_absent(labels).any():
            raise ValueError("y has missing labels. Drop those rows, or mark them with unlabeled.")
        if not labelled.all():
            labels = np.array(labels.tolist())
    assert_all_finite(labels, input_name="y")
    if len(labels):
        check_classification_targets(labels)
    return labelled, labels


def read_classes(classes: Any, unlabeled: Any = None) -> np.ndarray:
    known = classes
    if len(classes):
        _, known = read_labels(classes, len(classes), unlabeled)
    if not len(known):
        raise ValueError("y has no labelled row, so there is no class to learn.")
    return np.asarray(unique_labels(known))


def class_indices(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    position = {label: index for index, label in enumerate(classes.tolist())}
    distinct, copies = np.unique(labels, return_inverse=True)
    if unknown := [label for label in distinct.tolist() if label not in position]:
        raise ValueError(
            f"y contains labels that are not in classes: {name_some(unknown)}. The model's "
            f"classes are {name_some(classes)}."
        )
    return np.array([position[label] for label in distinct.tolist()], np.int32)[copies]


def class_factors(
    class_weight: Any, classes: np.ndarray, indices: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """What ``class_weight`` multiplies each class's rows by."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        factors = np.ones(len(classes))
        present = np.unique(indices[weights > 0])
        some = {"y": indices[weights > 0], "sample_weight": weights[weights > 0]}
        factors[present] = compute_class_weight(class_weight, classes=present, **some)
        return factors
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(factors).all() and (factors >= 0).all()):
        raise ValueError("class_weight must be finite and not negative.")
    return factors


def classes_to_sample(y: Any, n_samples: int, classes: np.ndarray) -> np.ndarray:
    """A class index for each sample, from one label or from a label for each."""
    indices = class_indices(np.atleast_1d(y), classes)
    if np.ndim(y) == 0:
        return indices.repeat(n_samples)
    if np.ndim(y) > 1 or not len(indices) or n_samples not in (1, len(indices)):
        raise ValueError(f"y must be one label, or one for each of the n_samples={n_samples}.")
    return indices


def tally(indices: np.ndarray) -> list[tuple[int, int]]:
    """Each class that is among them, and how often."""
    return sorted(Counter(indices.tolist()).items())


def in_order(indices: np.ndarray, by_class: Sequence[np.ndarray]) -> np.ndarray:
    """The rows of each class of the ``tally``, in the order of the ``indices``."""
    return np.concatenate(by_class)[indices.argsort(kind="stable").argsort()]
