"""Names the cause, when a column of text shows that its file was not read as it was meant."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from skbm._utils.checks import name_some

_DIGITS = r"[-+]?[$£€]?\d[\d,.' ]*(e[-+]?\d+)?"
NUMBER = re.compile(rf"\s*{_DIGITS}\s*", re.IGNORECASE)
_WITH_UNIT = re.compile(rf"\s*{_DIGITS}\s*[^\d\s,.]{{1,8}}\d?\s*", re.IGNORECASE)
_DAY = r"\d{1,2}"
_MONTH = r"(\d{1,2}|[a-z]{3,9})"
_DATE = re.compile(
    rf"\s*(({_DAY}[-/. ]{_MONTH}|{_MONTH}[-/. ]{_DAY},?)[-/. ]\d\d|\d{{4}}[-/.]{_DAY}[-/.]\d).*",
    re.IGNORECASE,
)
_MADE_UP_NAME = re.compile(r"Unnamed: \d+|_duplicated_\d+|")
_FEW_LABELS = 12  # a column with no more labels may be categorical, whatever they look like


def title_above(table: Any, names: list[Any]) -> bool:
    """Whether the reader of the file took a title for the header.

    It then makes up all the names but the first. If the title has fewer cells than the header,
    pandas moves the other columns to the index, whose first entry is the rest of the header.
    """
    if len(names) > 2 and all(_MADE_UP_NAME.fullmatch(str(name)) for name in names[1:]):
        return True
    index: Any = getattr(table, "index", None)
    if not hasattr(index, "levels") or any(index.names) or len(index) < _FEW_LABELS:
        return False
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return all(isinstance(own[0], str) and own[0] not in own[1:] for own in levels)


def _separator_in(texts: list[str], name: Any, n_columns: int) -> str | None:
    """The separator that should have split these texts into columns, if there is one."""
    for separator in ";\t|,":
        counts = [text.count(separator) for text in texts]
        is_in_most = sum(map(bool, counts)) > len(texts) / 2
        is_in_header = separator in str(name)
        is_regular = n_columns == 1 and len(set(counts)) == 1
        if is_in_most and (is_in_header or is_regular):
            return separator
    return None


def _exceptions(pattern: re.Pattern[str], texts: list[str]) -> list[str] | None:
    """The texts that do not match, if nearly all of many texts do. Otherwise None."""
    exceptions = [text for text in texts if not pattern.fullmatch(text)]
    nearly_all_match = len(exceptions) <= max(2, len(texts) / 20)
    return exceptions if len(texts) > _FEW_LABELS and nearly_all_match else None


def _spoilt_by(exceptions: list[str], things: str) -> str:
    return (
        f"{things} as text, because of {name_some(exceptions)}. Correct those, or add them to "
        "read_csv's na_values. If they belong to a header or a total, pass skiprows or skipfooter"
    )


def misreading(levels: Iterable[Any], name: Any, n_columns: int) -> str | None:
    """If the column was misread: what it holds, and the remedy."""
    texts = [level for level in levels if isinstance(level, str)]
    if separator := _separator_in(texts, name, n_columns):
        remedy = f"Pass sep={separator!r} to read_csv"
        return f"whole lines, as if read with the wrong separator. {remedy}"
    if any(text.isspace() for text in texts):
        return "blanks held as spaces. Pass skipinitialspace=True to read_csv, or make them NaN"

    not_dates = _exceptions(_DATE, texts)
    if not_dates:
        return _spoilt_by(not_dates, "dates")
    if not_dates is not None:
        return (
            f"dates as text, such as {texts[0]!r}, whose spelling is ambiguous or mixed. "
            "Pass parse_dates and date_format to read_csv"
        )

    not_numbers = _exceptions(NUMBER, texts)
    if not_numbers:
        return _spoilt_by(not_numbers, "numbers")
    if not_numbers is not None:
        example = next((text for text in texts if "," in text), texts[0])
        remedy = "Pass thousands or decimal to read_csv" if "," in example else "Convert them"
        return f"numbers as text, such as {example!r}. {remedy}"

    if _exceptions(_WITH_UNIT, texts) is not None:
        return f"numbers with units, such as {texts[0]!r}. Strip the units, and convert them"
    return None


def _tidied(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def near_twins(levels: Iterable[Any]) -> list[str]:
    """Texts that differ only by case, spaces or Unicode form."""
    groups: dict[str, list[str]] = {}
    for level in levels:
        if isinstance(level, str):
            groups.setdefault(_tidied(level), []).append(level)
    return [level for group in groups.values() if len(group) > 1 for level in group]


def twins_among(new: Iterable[Any], known: Iterable[Any]) -> list[str]:
    """The new texts that differ from a known one only by case, spaces or Unicode form."""
    tidy = {_tidied(text) for text in known if isinstance(text, str)}
    return [text for text in new if isinstance(text, str) and _tidied(text) in tidy]
