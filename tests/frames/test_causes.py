"""A file that was misread is named as such."""

import io

import numpy as np
import pandas as pd
import pytest

from skbm import RBM, BoltzmannImputer


def tiny(**params):
    return RBM(4, n_iter=2, random_state=0, **params)


@pytest.mark.parametrize(
    ("good", "bad"), [(1.5, "unknown"), ("1.5", "n/a"), ("cat", 7), ("2021-03-04", "soon")]
)
def test_the_cell_at_fault_is_quoted(good, bad):
    first = [float(good) if good == "1.5" else good] * 20
    model = tiny().fit(pd.DataFrame({"c": first, "x": np.arange(20)}))
    with pytest.raises(ValueError, match=f"Column 'c' .* such as {bad!r}"):
        model.transform(pd.DataFrame({"c": [good, good, bad, good], "x": 1}))


def people(n=60):
    rng = np.random.default_rng(0)
    emails = [f"user{k}@corp.example" for k in range(n)]
    return pd.DataFrame(
        {"email": emails, "dept": rng.choice(list("ABC"), n), "x": rng.normal(size=n)}
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (people().to_csv(sep=";", index=False), "wrong separator. Pass sep=';'"),
        (people().to_csv(sep="\t", index=False), r"sep='\\t'"),
        ("a, b\n" + "".join(f"{k % 2}, {k % 3 or ''}\n" for k in range(30)), "skipinitialspace"),
        ("a,b\n" + "".join(f"{k % 2},{k} kg\n" for k in range(30)), "numbers with units"),
        (
            "a,b\n" + "".join(f"{k % 2},{k % 12 + 1}/{k % 7 + 1}/2021\n" for k in range(90)),
            "date_format",
        ),
        ("Staff,,\n" + people().to_csv(index=False), "skiprows"),
        ("Staff\n" + people().to_csv(index=False), "title stands above"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("model", [tiny(), BoltzmannImputer(tiny())], ids=["rbm", "imputer"])
def test_a_misread_file_gets_its_cause(model, text, message):
    with pytest.warns(UserWarning) as caught:
        model.fit(pd.read_csv(io.StringIO(text)))
    assert pd.Series([str(each.message) for each in caught]).str.contains(message).any()


def test_an_index_of_ones_own_is_no_title(recwarn):
    parts = {"first": people()[["x"]], "second": people()[["x"]]}
    tiny().fit(pd.concat(parts))
    assert not recwarn
