"""Times as seconds of UTC: from text, on the calendar of their column, and back to objects."""

import re
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from skbm._frames import spellings

Form = dict[str, Any]  # how a column spells its values; see ``Cells``
Calendar = list[Any]  # a NumPy unit, a step in it, a first point, and microseconds past each point

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_SECONDS = {"M": 2_629_746, "D": 86_400}
_FEWEST_WEEKDAYS = 30  # fewer days may miss the weekends by chance
_QUARTER_HOUR = 900  # clocks change only at its multiples
_FIRST = -62_135_596_800  # seconds; Python knows the years 1 to 9999
_LAST = 253_402_300_799


def as_seconds(values: np.ndarray) -> np.ndarray:
    return values.astype(values.dtype.kind + "8[us]").astype(np.int64) / 1e6


def from_seconds(seconds: np.ndarray, kind: str) -> np.ndarray:
    return np.rint(seconds * 1e6).astype(np.int64).astype("M8[us]" if kind == "time" else "m8[us]")


def plain_zone(zone: tzinfo | None) -> Any:
    """A zone as its name or offset, which any library can store. One with neither is kept."""
    if isinstance(zone, timezone):
        return zone.utcoffset(None).total_seconds()
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or zone


def _zone(form: Form) -> tzinfo | None:
    zone = form.get("zone")
    if isinstance(zone, float):
        return timezone(timedelta(seconds=zone))
    return ZoneInfo(zone) if isinstance(zone, str) else zone


def read_moments(moments: list[Any]) -> np.ndarray:
    """Dates and datetimes, of any zones, as seconds of UTC."""
    offsets = [each.utcoffset() if getattr(each, "tzinfo", None) else None for each in moments]
    naive = [
        each if offset is None else each.replace(tzinfo=None)
        for each, offset in zip(moments, offsets, strict=True)
    ]
    shifts = np.array([offset or timedelta() for offset in offsets], "m8[us]")
    return as_seconds(np.array(naive, "M8[us]") - shifts)


def _read_iso(texts: list[str]) -> tuple[np.ndarray, Form] | None:
    moments = []
    for text in texts:
        if not _ISO.match(text.strip()):
            return None
        try:
            moments.append(datetime.fromisoformat(text.strip()))
        except ValueError:
            return None
    longest = int(np.argmax([len(text) for text in texts]))
    text = texts[longest].strip()
    found: Any = _ISO.match(text)
    form = {"type": "text", "separator": found[1] or "T", "length": found.end()}
    zone = {"zone": plain_zone(moments[longest].tzinfo), "suffix": text[found.end() :]}
    return read_moments(moments), form | zone


def read_texts(cells: np.ndarray, pattern: str | None) -> tuple[np.ndarray, Form] | None:
    """Seconds and their spelling, if every cell is a date, with or without a time.

    ``pattern`` is the column's spelling in ``fit``, which a few later rows might leave in doubt.
    """
    texts = cells.tolist()
    if not all(issubclass(kind, str) for kind in set(map(type, texts))):
        return None
    if found := _read_iso(texts):
        return found
    pattern = pattern or spellings.find_pattern(texts)
    moments = spellings.parse(texts, pattern) if pattern else None
    return (read_moments(moments), {"type": "spelt", "pattern": pattern}) if moments else None


def _local(seconds: np.ndarray, zone: tzinfo | None) -> list[datetime]:
    # Times are kept a day inside Python's calendar, so that they have a date in every zone.
    inner = seconds.clip(_FIRST + _SECONDS["D"], _LAST - _SECONDS["D"])
    moments = from_seconds(inner, "time").tolist()
    return [each.replace(tzinfo=UTC).astimezone(zone) for each in moments]


def on_the_wall(seconds: np.ndarray, form: Form) -> np.ndarray:
    """The times as the clocks of their own zone show them, in seconds."""
    zone = _zone(form)
    if zone is None:
        return seconds
    quarters, places = np.unique(np.nan_to_num(seconds) // _QUARTER_HOUR, return_inverse=True)
    offsets = [each.utcoffset() for each in _local(quarters * _QUARTER_HOUR, zone)]
    return seconds + as_seconds(np.array(offsets, "m8[us]"))[places]


def _wall_times(seconds: np.ndarray, form: Form) -> np.ndarray:
    return from_seconds(on_the_wall(seconds, form).clip(_FIRST, _LAST), "time")


def find_calendar(seconds: np.ndarray, form: Form) -> Calendar | None:
    """The months, days or weekdays that local times keep to. Those are uneven in seconds."""
    times = _wall_times(seconds, form)
    for unit, ahead in ("M", 0), ("M", 1), ("D", 0):  # a month's end is counted from the next
        points = times.astype(f"M8[{unit}]") + np.array(ahead, f"m8[{unit}]")
        shifts = (times - points).astype(np.int64)
        numbers = points.astype(np.int64)
        if (shifts == shifts[0]).all():
            step = max(int(np.gcd.reduce(numbers - numbers[0])), 1)
            if unit == "D" and step == 1 and len(times) >= _FEWEST_WEEKDAYS:
                unit = "B" if np.is_busday(points).all() else "D"
            return [unit, step, int(numbers[0] % step), int(shifts[0])]
    return None


def on_calendar(seconds: np.ndarray, calendar: Calendar, form: Form) -> np.ndarray:
    """Moves each time to the nearest point of the calendar."""
    name, step, first, shift = calendar
    zone = _zone(form)
    unit = name.replace("B", "D")
    past = np.timedelta64(shift, "us")
    origin = np.datetime64(first, unit)
    steps = as_seconds(_wall_times(seconds, form) - past - origin) / (step * _SECONDS[unit])
    points = origin + (step * np.rint(steps).astype(np.int64)).astype(f"m8[{unit}]")
    if name == "B":
        points = np.busday_offset(points, 0, roll="backward")
    moments = from_seconds(as_seconds(points + past).clip(_FIRST, _LAST), "time").tolist()
    return read_moments([each.replace(tzinfo=zone) for each in moments])


def write(seconds: np.ndarray, kind: str, form: Form) -> Any:
    """An array of NumPy's times, or a list of the objects that ``form`` names."""
    spelling = form.get("type")
    values = from_seconds(seconds, kind)
    if spelling == "clock":
        return [time.fromisoformat(text[11:]) for text in from_seconds(seconds, "time").astype(str)]
    if spelling == "date":
        return _wall_times(seconds, form).astype("M8[D]").tolist()
    if spelling == "spelt":
        moments = _wall_times(seconds, form).tolist()
        return [spellings.spell(each, form["pattern"]) for each in moments]
    if spelling == "text":
        moments = _wall_times(seconds, form).tolist()
        texts = (each.isoformat(form["separator"], "microseconds") for each in moments)
        length = form["length"]
        return [text.ljust(length, "0")[:length] + form["suffix"] for text in texts]
    return values if form.get("zone") is None else _local(seconds, _zone(form))
