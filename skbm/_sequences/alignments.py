"""Which letters of an aligned sequence are sites, and which residue each site holds.

Every record is first spelt as in A2M: a site is in upper case or "-", and an insertion in lower
case or ".". Once a model has its sites, a record's spelling depends on that record alone.
"""

import re
from collections import Counter

import numpy as np

from skbm._sequences.files import Record

_RANGE = re.compile(r"/(\d+)-(\d+)$")
_INSERTED = re.compile(r"[a-z.]")
_GAPS = str.maketrans(".~_", "---")


def _codes(texts: list[str]) -> np.ndarray:
    return np.array(texts).view(np.uint32).reshape(len(texts), -1)


def _letters(text: str) -> np.ndarray:
    return np.array([text]).view("U1")[: len(text)]


def _count_sites(text: str) -> int:
    return len(_INSERTED.sub("", text))


def find_sites(records: list[Record]) -> tuple[np.ndarray | None, int]:
    """Which columns are sites, if the records share their columns; and the number of sites."""
    texts = [record.text for record in records]
    has_upper = any(text != text.lower() for text in texts)
    counts = Counter(map(_count_sites if has_upper else len, texts))
    if len(set(map(len, texts))) == 1 and texts[0]:
        codes = _codes(texts)
        lower = ((ord("a") <= codes) & (codes <= ord("z"))).any(axis=0)
        upper = ((ord("A") <= codes) & (codes <= ord("Z"))).any(axis=0)
        if has_upper and not (lower & upper).any():
            # Dots pad the insertions, unless a reader such as AlignIO has made gaps of them.
            pads_with_gaps = (codes[:, lower] == ord("-")).any() and not (codes == ord(".")).any()
            padding = "-" if pads_with_gaps else "."
            matches = ~lower & (codes != ord(padding)).any(axis=0)
            return matches, int(matches.sum())
        if not has_upper or len(counts) > 1:  # then case marks no insertion
            return np.ones(len(texts[0]), bool), len(texts[0])
    return None, counts.most_common(1)[0][0]


def in_a2m(record: Record, matches: np.ndarray | None, n_sites: int) -> Record:
    """The record in A2M's spelling, given which columns are sites, if that is known."""
    text = record.text
    plain = text.translate(_GAPS).upper()
    case_marks_sites = _count_sites(text) == n_sites
    if matches is not None and len(text) == len(matches):
        # An A3M record, which has no dots, may have the alignment's length by chance.
        has_stray_sites = np.char.isupper(_letters(text)[~matches]).any()
        is_a3m = case_marks_sites and has_stray_sites and "." not in text
        if not is_a3m:
            as_insertions = plain.lower().replace("-", ".")
            letters = np.where(matches, _letters(plain), _letters(as_insertions))
            return record._replace(text=letters.tobytes().decode("utf-32-le"))
    if n_sites and case_marks_sites:
        return record._replace(text=re.sub("[~_]", "-", text))
    has_one_case = text == text.lower() or not re.search("[a-z]", text)
    if n_sites and len(text) == n_sites and has_one_case:
        return record._replace(text=plain)
    raise ValueError(
        f"The sequence {record.name!r} has {_count_sites(text)} match columns, where the alignment "
        f"has {n_sites}. Lower-case letters and dots are insertions, and gaps are '-'. Align the "
        "sequences, or drop that one."
    )


def sites_of(record: Record) -> str:
    return _INSERTED.sub("", record.text)


def residues_of_columns(record: Record) -> tuple[np.ndarray, int]:
    """Each site's place among the sequence's residues, or -1; and how many there are."""
    letters = _letters(record.text)
    is_residue = ~np.isin(letters, ["-", "."])
    places = np.where(is_residue, is_residue.cumsum() - 1, -1)
    return places[~np.char.islower(letters) & (letters != ".")], int(is_residue.sum())


def numbering(record: Record) -> tuple[int, int]:
    """The first residue's number and the step: 24 and 1 for "BLAT_ECOLX/24-286", or else 1 and 1.

    A record of the reverse strand, such as "chr/205-201", counts down.
    """
    found = _RANGE.search(record.name)
    if not found:
        return 1, 1
    first, last = map(int, found.groups())
    return first, -1 if last < first else 1


def by_residue(values: np.ndarray, record: Record) -> np.ndarray:
    """Turns a row for each site into a row for each residue, with NaN at insertions."""
    places, n_residues = residues_of_columns(record)
    out = np.full((n_residues, *values.shape[1:]), np.nan)
    out[places[places >= 0]] = values[places >= 0]
    return out
