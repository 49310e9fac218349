"""Alignments as users hold them, to a table of symbols with a row for each sequence."""

import gzip
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_ANNOTATIONS = "ss_", "sa_"  # HH-suite stores predicted structure as records with such names
_RANGE = re.compile(r"/(\d+)-(\d+)$")
_INSERTED = re.compile(r"[a-z.]")


class Record(NamedTuple):
    name: str
    text: str


def _read_file(path: Path) -> Any:
    try:
        from Bio import AlignIO, SeqIO
    except ImportError as error:
        raise ImportError(
            "Reading an alignment's file needs Biopython: pip install biopython."
        ) from error
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt") as file:
        is_stockholm = file.readline().startswith("# STOCKHOLM")
        file.seek(0)
        try:
            if is_stockholm:
                return AlignIO.read(file, "stockholm")
            return list(SeqIO.parse(file, "fasta-pearson"))
        except ValueError as error:
            raise ValueError(
                f"{path} is not one alignment in FASTA, A2M, A3M or Stockholm format: {error}"
            ) from error


def as_record(item: Any, position: int = 0) -> Record | None:
    """None unless it is text, or one of Biopython's sequences or records."""
    text = getattr(item, "seq", item)
    if isinstance(text, bytes):
        text = text.decode()
    if not isinstance(text, str) and not type(text).__module__.startswith("Bio.Seq"):
        return None
    return Record(getattr(item, "id", f"row {position}"), "".join(str(text).split()))


def read_records(X: Any) -> list[Record] | None:
    """None for a table. If a Stockholm file marks match columns, the others are insertions."""
    if isinstance(X, str | os.PathLike):
        if not os.path.isfile(X):
            raise ValueError(
                f"X is {str(X)[:60]!r}, which is no file. Put a single sequence in a list."
            )
        X = _read_file(Path(X))
    if len(getattr(X, "shape", ())) > 1 or not np.iterable(X):
        return None
    marks = getattr(X, "column_annotations", {}).get("reference_annotation", "")
    items = X.items() if isinstance(X, dict) else enumerate(X)
    records: list[Record] = []
    for position, (key, item) in enumerate(items):
        if (record := as_record(item, position)) is None:
            if not records:
                return None
            raise ValueError(f"Row {position} of X is {item!r}, which is no sequence. Drop it.")
        if not record.name.startswith(_ANNOTATIONS):
            records.append(record._replace(name=str(key)) if isinstance(X, dict) else record)
    if not records:
        raise ValueError("X holds no sequences.")
    inserted = np.isin(list(marks), list(".-~_"))
    return [_mark_insertions(record, inserted) for record in records] if marks else records


def _letters(text: str) -> np.ndarray:
    return np.array([text]).view("U1")[: len(text)]


def _mark_insertions(record: Record, inserted: np.ndarray) -> Record:
    lower, upper = record.text.lower().replace("-", "."), record.text.upper()
    return record._replace(text="".join(np.where(inserted, _letters(lower), _letters(upper))))


def with_plain_case(texts: list[str]) -> list[str]:
    """An alignment that is all in lower case has no insertions."""
    if any(text != text.lower() for text in texts):
        return texts
    return [text.upper().replace(".", "-") for text in texts]


def match_columns(records: list[Record], n_sites: int | None = None) -> np.ndarray:
    """The letters that are no insertions, by (sequence, site)."""
    texts = with_plain_case([record.text for record in records])
    kept = [_INSERTED.sub("", text) for text in texts]
    if len(set(map(len, kept))) > 1 and len(set(map(len, texts))) == 1:
        # Biopython and some aligners write "-" in the columns of insertions.
        codes = np.array(texts, "S").view(np.uint8).reshape(len(texts), -1)
        lower, upper = ((codes - np.uint8(ord(first)) < 26).any(axis=0) for first in "aA")
        if not (lower & upper).any():
            columns = codes[:, ~lower & (codes != ord(".")).any(axis=0)]
            kept = [row.tobytes().decode().replace(".", "-") for row in columns]
    lengths = np.array(list(map(len, kept)))
    usual = int(np.bincount(lengths).argmax()) if n_sites is None else n_sites
    if not usual or (lengths != usual).any():
        odd = int((lengths != usual).argmax())
        raise ValueError(
            f"The sequence {records[odd].name!r} has {lengths[odd]} match columns, where "
            f"{'most have' if n_sites is None else 'the model has'} {usual}. Lower-case letters "
            "and dots are insertions, and gaps are '-'. Align the sequences, or drop that one."
        )
    return np.array(kept).view("U1").reshape(len(kept), usual)


def residues_of_columns(record: Record) -> tuple[np.ndarray, int]:
    """Each match column's place among the sequence's residues, or -1; and how many there are."""
    letters = _letters(with_plain_case([record.text])[0])
    is_residue = ~np.isin(letters, ["-", "."])
    places = np.where(is_residue, is_residue.cumsum() - 1, -1)
    return places[~np.char.islower(letters) & (letters != ".")], int(is_residue.sum())


def first_residue(record: Record) -> int:
    """The number of the first residue: 24 for the name "BLAT_ECOLX/24-286", and otherwise 1."""
    found = _RANGE.search(record.name)
    return int(found[1]) if found else 1


def by_residue(values: np.ndarray, record: Record) -> np.ndarray:
    """Rows by column as rows by the sequence's residues, with NaN for its insertions."""
    places, n_residues = residues_of_columns(record)
    out = np.full((n_residues, *values.shape[1:]), np.nan)
    out[places[places >= 0]] = values[places >= 0]
    return out
