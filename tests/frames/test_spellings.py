"""A date means the same however it is spelt, and comes back as it was spelt."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skbm import RBM, BoltzmannImputer

DAYS = pd.Timestamp("2021-01-02") + pd.to_timedelta(np.arange(200) * 7 % 500, "D")
PARSED = pd.DataFrame({"when": DAYS, "x": np.arange(200) % 3})
PATTERNS = "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y %I:%M %p"


def tiny():
    return RBM(4, n_iter=2, random_state=0)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_spelt_and_parsed_dates_are_one_column(pattern):
    spelt = PARSED.assign(when=DAYS.strftime(pattern))
    model = tiny().fit(spelt)
    expected = tiny().fit(PARSED).transform(PARSED)
    assert_array_equal(model.transform(spelt), expected)
    # The second of January alone could be the first of February.
    assert_array_equal(model.transform(spelt[:1]), model.transform(PARSED[:1]))
    drawn = pd.to_datetime(model.sample(50).when, format=pattern)
    assert abs(drawn.median() - DAYS.to_series().median()) < pd.Timedelta(days=100)


def test_an_imputed_date_is_spelt_as_the_others_are():
    whole = PARSED.assign(when=DAYS.strftime("%d/%m/%Y"))
    holed = whole.assign(when=whole.when.mask(whole.index % 9 == 0))
    imputed = BoltzmannImputer(tiny()).fit_transform(holed).when
    assert imputed.str.fullmatch(r"\d\d/\d\d/202\d").all()
    assert imputed[holed.when.notna()].equals(holed.when.dropna())


def test_later_dates_in_the_other_order_are_refused():
    model = tiny().fit(PARSED.assign(when=DAYS.strftime("%d/%m/%Y")))
    with pytest.raises(ValueError, match="such as '01/16/2021'"):
        model.transform(PARSED.assign(when=DAYS.strftime("%m/%d/%Y")))
