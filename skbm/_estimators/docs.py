"""Docstring entries that several estimators share."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)

_ENTRIES = {
    "training_parameters": """\
learning_rate : float or "auto", default="auto"
    The optimiser's first rate. "auto" is lower for a larger model.
learning_rate_schedule : {"linear", "constant"}, default="linear"
    "linear" falls to zero over each call of ``fit``. Where chains train a machine without hidden
    units, the share that is left is cubed, so that the last steps average out their noise.
batch_size : int or "auto", default="auto"
    The most rows in an update. An epoch is cut into batches of equal size. "auto" is 32 to 64,
    and more for many rows, for word counts, or without hidden units.
n_iter : int or "auto", default="auto"
    Epochs. "auto" budgets updates, so a small table gets many passes. It also lets a fit for the
    likelihood train again if its samples are unlike the rows.
n_sweeps : int or "auto", default="auto"
    Gibbs sweeps of the model's Markov chains for each update. "auto" is 1 or 2 for features or
    labels, and up to 15 for the likelihood, where the chains mix slowly.
n_chains : int or "auto", default="auto"
    The number of those chains. "auto" is one for every row or two of a batch, from 16 to 256.
    "cd" always has one for each row.
optimizer : {"auto", "adam", "sgd"}, default="auto"
    Either one follows the centred gradient. "auto" is SGD for the features of images, and
    otherwise Adam.
alpha : float or "auto", default="auto"
    The penalty ``alpha * (l1_ratio * |w| + (1 - l1_ratio) * w**2 / 2)`` on each weight, against
    the mean log-likelihood. "auto" is weaker for more rows, and held-out rows check it on a few.
l1_ratio : float, default=0.0
    The share of that penalty that is L1, which drives weights to zero.
visible : str, list or dict, default="auto"
    The kind of unit of every column, of each, or of those named: "binary", "categorical",
    "ordinal" (numbers or times of any shape), "gaussian" or "auto". "auto" is "binary" for two
    values, for grey levels and for word counts, "categorical" for text, and otherwise "ordinal".
    ``column_kinds_`` has the outcome.
binarize : "auto", float, (low, high) or None, default="auto"
    How the numbers of binary columns become bits. Any but "auto" makes a table of numbers all
    binary. A (low, high) pair reads as off and on: the model of p(x) cuts at mid-range, while
    features and predictions read the grey levels between. A float is a plain threshold. None takes
    values in [0, 1] as probabilities: training draws bits from them, and scores cut them at 0.5.
    "auto" finds each column's two values, or the range of grey levels; counts are on unless zero.
warm_start : bool, default=False
    Whether ``fit`` carries on from the fitted model.
n_jobs : int, optional
    Threads, or -1 for one per core. It never changes a result.
verbose : int or bool, default=0
    Whether to show progress bars for ``fit`` and for AIS.
random_state : int, RandomState or Generator, optional
    Seeds the fit, and later samples.""",
    "stopping_parameters": """\
early_stopping : bool, default=False
    Whether ``fit`` holds rows out, stops once it overfits them, and restores the best weights.
    ``partial_fit`` ignores it.
validation_fraction : float, default=0.1
    The share of the rows to hold out, unless ``fit`` is given ``X_val``.""",
    "feature_parameters": """\
passthrough : bool or "auto", default="auto"
    Whether ``transform`` appends a faithful coding of each column to the hidden units: a number
    as its standardised value and a few graded steps, a category or a blank as an indicator, a time
    as its trend and calendar parts, and text of many labels as hashed n-grams too. "auto" does for
    tables and counts, and in any fit for features but of grey images. Sparse X then gives sparse
    features.""",
    "sparsity": """\
sparsity : float, "auto" or None
    Pulls how often each hidden unit is on towards this rate, at some cost in likelihood. "auto"
    does so only for the features of images.""",
    "restricted_attributes": """\
variances_ : ndarray of shape (n_gaussian_columns,)
    Of the Gaussian columns given the hidden units. Such a column v adds
    ``(v - a)**2 / (2 * variance) - h @ w * v / variance`` to the energy, in the units of X.
couplings_ : ndarray of shape (n_scores, n_scores)
coupled_scores_ : ndarray of shape (n_visible, n_scores)
    The direct edges between columns. With ``s = v @ coupled_scores_``, they add
    ``-s @ couplings_ @ s / 2`` to the energy. A number has its normal score and up to two curves of
    it, and a bit or a category has an indicator. Past 800 scores both are sparse arrays. In a
    restricted machine there are none unless some column is ordinal.""",
    "training_attributes": """\
components_ : ndarray of shape (n_components, n_visible)
    The weights between hidden and visible units.
intercept_visible_ : ndarray of shape (n_visible,)
intercept_hidden_ : ndarray of shape (n_components,)""",
    "history_attributes": """\
history_ : dict of lists
    Learning curves, at up to 50 epochs of each fit: "epoch", "learning_rate", "train_loss" (the
    cross-entropy of reconstructing some training rows) and "validation_score" (the held-out
    log-likelihood, from a short AIS run; NaN without ``early_stopping``).
fidelity_ : dict
    How fresh samples differ from the training rows. "mean_error" is the root mean square error of
    the units' means and "direction_error" the largest along a leading direction, in standard
    deviations. "pair_slope" is the samples' correlations over the rows', or NaN if those are faint.
    "share_error" is the largest sure error in the share of a separate cluster, and "stray_share"
    the share of samples in the empty space between such clusters. It is empty after
    ``partial_fit``.
n_iter_ : int
    The epochs that the last call made.
objective_, solver_, optimizer_, learning_rate_, batch_size_, n_sweeps_, n_chains_, alpha_
    The settings that the last call used, with each "auto" resolved.
n_features_in_ : int
feature_names_in_ : ndarray of str
    Present if X had column names.""",
}
_ENTRIES["training_attributes"] += "\n" + _ENTRIES["history_attributes"]


def with_shared_docs(cls: Class) -> Class:
    """Replaces each ``{name}`` line of the class's docstring with the entries of that name."""
    lines = []
    for line in (cls.__doc__ or "").splitlines():
        margin, _, name = line.partition("{")
        entries = _ENTRIES.get(name.removesuffix("}"))
        lines += [margin + entry for entry in entries.splitlines()] if entries else [line]
    cls.__doc__ = "\n".join(lines)
    return cls
