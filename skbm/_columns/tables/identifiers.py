"""Labels that stand for one person or row. A model must neither store nor sample them."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

MAX_CATEGORIES = 1000
_FEW = 20  # labels; so few are categories, unless they are addresses
_ADDRESS = re.compile(r"\S@\S+\.\w")
_LONG_NUMBER = re.compile(r"(\D*\d){7}")


def too_many(n_distinct: int, n_values: int) -> bool:
    """Even for a column that is declared categorical."""
    return n_distinct > min(MAX_CATEGORIES, max(_FEW, n_values / 2))


def identifies(counts: Counter[Any]) -> bool:
    """Addresses; or many labels that are long numbers, have few rows, or have equally many."""
    sizes, texts = np.array(list(counts.values())), [str(label) for label in counts]
    if np.mean([bool(_ADDRESS.search(text)) for text in texts]) > 0.5:
        return True
    is_panel = sizes.var() < sizes.mean() / 10 and sizes.mean() <= 2 * len(sizes)
    numbered = np.mean([bool(_LONG_NUMBER.match(text)) for text in texts]) > 0.5
    return len(sizes) > _FEW and bool(numbered or is_panel or sizes.mean() < 4)


def rare_labels(counts: Counter[Any]) -> set[Any]:
    """Of under 5 rows; fewer in a small table. A flag keeps both of its values."""
    least = min(5, counts.total() / 40) if len(counts) > 2 else 0
    return {label for label, count in counts.items() if count < least}


def fingerprints(labels: Iterable[Any]) -> list[int]:
    """16 bits each: enough to know a rare label again, and too few to spell it."""
    return [zlib.crc32(str(label).encode(errors="replace")) % 2**16 for label in labels]
