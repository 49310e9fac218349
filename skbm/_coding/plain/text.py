"""Text as hashed n-grams of characters (Weinberger and others 2009). No label is stored."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from skbm._frames.cells import Cells
from skbm._frames.labels import as_text, factorise

N_NGRAMS = 1024
_LENGTH = 2.0  # of one cell's features
_HASHER = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=N_NGRAMS)


def hashed_ngrams(columns: Sequence[Cells | None], n_rows: int) -> sparse.csr_array:
    """The sum over the columns. Each shifts the buckets by its place, to keep their words apart."""
    total = sparse.csr_array((n_rows, N_NGRAMS))
    for number, cells in enumerate(columns):
        if cells is None:
            continue
        labels, places = factorise(cells.known)
        hashed = sparse.csr_array(_HASHER.transform([*map(as_text, labels), ""]))
        rows = np.full(n_rows, len(labels))
        rows[~cells.missing] = places
        total += hashed[:, np.roll(np.arange(N_NGRAMS), number)][rows]
    return _LENGTH * total
