"""Reads an alignment from a file, Biopython's objects, a mapping or a list of strings."""

import gzip
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# HH-suite stores structure, and the residues that it was found for, as records with such names.
_ANNOTATION = re.compile(r"(ss|sa|aa)_\w*(pred|conf|dssp)\w*")
_COMMENT = re.compile(r"^[#;].*\n?", re.MULTILINE)
_STOCKHOLM_LETTERS = re.compile(r"^([^#\s]\S*[ \t]+)(\S+)", re.MULTILINE)
_FORMATS = "FASTA, A2M, A3M or Stockholm format"


class Record(NamedTuple):
    name: str
    text: str


class Alignment(NamedTuple):
    records: list[Record]
    matches: np.ndarray | None  # which columns are sites, if the file marks them


def _parse_stockholm(text: str) -> Any:
    """Biopython would turn the dots that pad an insertion into gaps, so they pass it as nulls."""
    from Bio import AlignIO

    hidden = _STOCKHOLM_LETTERS.sub(lambda line: line[1] + line[2].replace(".", "\0"), text)
    alignment = AlignIO.read(io.StringIO(hidden), "stockholm")
    for record in alignment:
        record.seq = record.seq.replace("\0", ".")
    return alignment


def _read_file(path: Path) -> Any:
    try:
        from Bio import SeqIO
    except ImportError as error:
        raise ImportError(
            "Reading an alignment's file needs Biopython: pip install biopython."
        ) from error
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        text = file.read().replace("\0", "").lstrip()  # MMseqs2 ends each entry with a null
    try:
        if text.startswith("# STOCKHOLM"):
            return _parse_stockholm(text)
        text = _COMMENT.sub("", text).lstrip()
        if not text.startswith(">"):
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


def _marked_sites(alignment: Any) -> np.ndarray | None:
    """Biopython keeps a Stockholm file's RF line, and an A2M file's case, beside the records."""
    notes = getattr(alignment, "column_annotations", {})
    if line := notes.get("reference_annotation") or notes.get("reference coordinate annotation"):
        return ~np.isin(list(line), list(".-~_"))
    if "state" not in notes:
        return None
    if len(notes["state"]) != alignment.shape[1]:
        raise ValueError(
            "Biopython dropped the empty columns of this A2M alignment, so its sites are unknown. "
            "Pass the path of its file as X."
        )
    return np.array(list(notes["state"])) != "I"


def _starts_with_consensus(records: list[Record]) -> bool:
    """HH-suite may put a family's consensus first. Where others are named so, they are samples."""
    is_named = [record.name.endswith("_consensus") for record in records]
    return len(records) > 1 and is_named[0] and sum(is_named) == 1 and records[0].text.isalpha()


def _is_biopython_alignment(X: Any) -> bool:
    return type(X).__module__.startswith("Bio.Align")


def read_alignment(X: Any) -> Alignment | None:
    """The records of X, or None if it is a table."""
    is_path = isinstance(X, str | os.PathLike)
    is_whole_file = is_path or _is_biopython_alignment(X)
    if is_path:
        if not os.path.isfile(X):
            raise ValueError(
                f"X is {str(X)[:60]!r}, which is no file. Put a single sequence in a list."
            )
        X = _read_file(Path(X))
    named: Any
    if _is_biopython_alignment(X) and hasattr(X, "coordinates"):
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
        if not _ANNOTATION.fullmatch(record.name):
            records.append(record)
    if not records:
        raise ValueError("X holds no sequences.")
    if is_whole_file and _starts_with_consensus(records):
        records = records[1:]
    return Alignment(records, _marked_sites(X))
