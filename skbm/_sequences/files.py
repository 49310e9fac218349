"""Reads an alignment from a file, Biopython's objects, a mapping or a list of strings."""

import gzip
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# HH-suite stores structure and confidence as records with these names.
_ANNOTATIONS = {f"{kind}_{source}" for kind in ("ss", "sa") for source in ("pred", "conf", "dssp")}
_FORMATS = "FASTA, A2M, A3M or Stockholm format"


class Record(NamedTuple):
    name: str
    text: str


class Alignment(NamedTuple):
    records: list[Record]
    matches: np.ndarray | None  # which columns a Stockholm file marks as sites


def _read_file(path: Path) -> Any:
    try:
        from Bio import AlignIO, SeqIO
    except ImportError as error:
        raise ImportError(
            "Reading an alignment's file needs Biopython: pip install biopython."
        ) from error
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        text = file.read().replace("\0", "").lstrip()  # MMseqs2 ends each entry with a null
    try:
        if text.startswith("# STOCKHOLM"):
            return AlignIO.read(io.StringIO(text), "stockholm")
        lines = text.partition(">")[0].splitlines()
        if ">" not in text or any(line.strip()[:1] not in "#;" for line in lines):
            raise ValueError("it does not start with a header line, such as '>name'")
        return list(SeqIO.parse(io.StringIO(text), "fasta-pearson"))
    except ValueError as error:
        raise ValueError(f"{path} is not one alignment in {_FORMATS}: {error}.") from error


def as_record(item: Any, name: str = "row 0") -> Record | None:
    """None unless it is text, or one of Biopython's sequences or records."""
    text = getattr(item, "seq", item)
    if isinstance(text, bytes):
        text = text.decode()
    if not isinstance(text, str) and not type(text).__module__.startswith("Bio.Seq"):
        return None
    return Record(getattr(item, "id", name), "".join(str(text).split()))


def read_alignment(X: Any) -> Alignment | None:
    """The records of X, or None if it is a table."""
    if isinstance(X, str | os.PathLike):
        if not os.path.isfile(X):
            raise ValueError(
                f"X is {str(X)[:60]!r}, which is no file. Put a single sequence in a list."
            )
        X = _read_file(Path(X))
    notes = getattr(X, "column_annotations", {})
    marks = notes.get("reference_annotation") or notes.get("reference coordinate annotation")
    named: Any
    if type(X).__module__.startswith("Bio.Align") and hasattr(X, "coordinates"):
        named = ((getattr(own, "id", f"row {k}"), X[k]) for k, own in enumerate(X.sequences))
    elif len(getattr(X, "shape", ())) > 1 or not np.iterable(X):
        return None
    elif isinstance(X, Mapping):
        named = X.items()
    else:
        named = ((f"row {k}", item) for k, item in enumerate(X))
    records: list[Record] = []
    for name, item in named:
        record = as_record(item, str(name))
        if record is None:
            if not records:
                return None
            raise ValueError(f"In X, {name} is {item!r}, which is no sequence. Drop it.")
        if record.name not in _ANNOTATIONS:
            records.append(record)
    if not records:
        raise ValueError("X holds no sequences.")
    matches = ~np.isin(list(marks), list(".-~_")) if marks else None
    return Alignment(records, matches)
