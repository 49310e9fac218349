"""Times keep their calendar, however they are spelt."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbm import RBM


def tiny(**params):
    return RBM(4, n_iter=2, random_state=0, **params)


@pytest.mark.parametrize("freq", ["D", "W-WED", "B", "MS", "ME", "QS", "YE"])
@pytest.mark.parametrize("zone", [None, "Europe/London"])
def test_dates_stay_on_their_calendar(freq, zone):
    dates = pd.date_range("1980-01-01 09:00", periods=154, freq=freq, tz=zone)
    drawn = (
        tiny().fit(pd.DataFrame({"when": dates[2:-2], "x": np.arange(150) % 3})).sample(200).when
    )
    assert drawn.isin(dates).all()
    assert drawn.nunique() > 80


@pytest.mark.parametrize("sentinel", ["9999-12-31", "0001-01-01"])
@pytest.mark.parametrize("ending", ["", "T23:59:59-05:00", "T00:00:00+09:00"])
@pytest.mark.parametrize("n_sentinels", [1, 100])
def test_a_sentinel_date_is_a_date(sentinel, ending, n_sentinels):
    days = (
        (np.datetime64("2020-01-01") + np.arange(0, 1400, 5).astype("m8[D]")).astype(str).tolist()
    )
    ends = [day + ending for day in [sentinel] * n_sentinels + days]
    drawn = tiny().fit(pd.DataFrame({"end": ends, "x": np.arange(len(ends)) % 3})).sample(3000).end
    years = np.array([datetime.datetime.fromisoformat(text).year for text in drawn])
    assert_allclose(np.mean(abs(years - 2022) > 9), n_sentinels / len(ends), atol=0.05)


def test_iso_text_and_parsed_dates_are_one_column():
    days = pd.Timestamp("2021") + pd.to_timedelta(np.arange(200) * 7 % 500, "D")
    parsed = pd.DataFrame({"when": days, "x": np.arange(200) % 3})
    text = pd.read_csv(io.StringIO(parsed.to_csv(index=False)))
    model = tiny().fit(text)
    assert_array_equal(model.transform(parsed), tiny().fit(parsed).transform(text))
    assert model.sample(20).when.str.fullmatch(r"202\d-\d\d-\d\d").all()
