import json
import pickle

import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from plomdist import PlomError, read
from plomdist.data.columns import Columns, Field

TABLE = Columns.named(["Sa", "SDR1", "SDR2", "SDR*", "0", "durée", "a,b"])
FIELDS = Columns([Field("u", (3, 4)), Field("w", ()), ["p", "q"]])


@pytest.mark.parametrize(
    ("columns", "selector", "expected"),
    [
        (TABLE, None, [0, 1, 2, 3, 4, 5, 6]),
        (TABLE, -1, [6]),
        (TABLE, ["SDR2", 0, "Sa"], [2, 0, 0]),
        (TABLE, "SDR*", [3]),
        (TABLE, "SDR?", [1, 2, 3]),
        (TABLE, "0", [4]),
        (TABLE, "1", [1]),
        (TABLE, "1:3", [1, 2]),
        (TABLE, "Sa:SDR2", [0, 1, 2]),
        (TABLE, slice("SDR2", "0"), [2, 3, 4]),
        (TABLE, range(5, 1, -2), [5, 3]),
        (TABLE, "dure\u0301e", [5]),
        (TABLE, "a,b", [6]),
        (TABLE, "SDR2,Sa", [2, 0]),
        (TABLE, np.arange(7) % 3 == 0, [0, 3, 6]),
        (TABLE, pd.Index(["0", "Sa"]), [4, 0]),
        (TABLE, [], []),
        (FIELDS, "u", list(range(12))),
        (FIELDS, ["q", "w"], [14, 12]),
        (FIELDS, "u[1,2]", [6]),
        (FIELDS, "u[:, -1]", [3, 7, 11]),
        (FIELDS, "u[2],p", [8, 9, 10, 11, 13]),
    ],
)
def test_selectors(columns, selector, expected):
    found = columns.resolve(selector)
    assert found.tolist() == expected
    assert found.dtype == np.int64


@pytest.mark.parametrize(
    ("columns", "selector", "message"),
    [
        (TABLE, "sdr1", "Did you mean 'SDR1'"),
        (TABLE, 7, "numbered from 0 to 6"),
        (TABLE, 1.5, "not a column"),
        (TABLE, [True, False], "needs 7 entries"),
        (FIELDS, "u[3,0]", r"shape \(3, 4\)"),
        (Columns.unnamed(3), "x", "no names"),
    ],
)
def test_unknown_columns_are_refused(columns, selector, message):
    with pytest.raises(PlomError, match=message):
        columns.resolve(selector)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(0, 14), min_size=1, unique=True))
def test_every_label_finds_its_column_after_any_selection(kept):
    picked = FIELDS.select(np.array(kept))
    picked = Columns.from_json(json.loads(json.dumps(picked.to_json(), allow_nan=False)))
    labels = picked.labels(range(len(kept)))
    assert labels == FIELDS.labels(kept)
    assert picked.resolve(labels).tolist() == list(range(len(kept)))
    assert picked.resolve(labels * 101).tolist() == list(range(len(kept))) * 101


def test_size_does_not_grow_with_the_columns():
    field = Columns([Field("u", (700, 600))])
    for columns in (Columns.unnamed(420_000), field, field.select(np.arange(5, 420_000))):
        assert len(json.dumps(columns.to_json())) < 300
        assert len(pickle.dumps(columns)) < 1000


@pytest.fixture
def fields():
    rng = np.random.default_rng(0)
    return xr.Dataset(
        {"u": (("run", "time", "x"), rng.random((5, 2, 3)), {"units": "m"}), "w": ("run", rng.random(5))},
        {
            "time": pd.date_range("2020-01-01", periods=2).values,
            "x": [0.0, 0.5, np.nan],
            "site": ("x", ["a", "b", "é"]),
        },
    )


def test_fields_come_back_as_they_went_in(fields):
    data = read(fields)
    columns = Columns.from_json(json.loads(json.dumps(data.columns.to_json(), allow_nan=False)))
    xr.testing.assert_identical(columns.to_xarray(data.to_numpy(), np.arange(7)), fields)
    lazy = columns.to_xarray(dask.array.from_array(data.to_numpy()[:, ::-1], 2), np.arange(7)[::-1])
    assert lazy.u.chunks
    xr.testing.assert_identical(lazy.compute(), fields)


def test_part_of_a_field_comes_back_as_points(fields):
    data = read(fields)
    indices = data.columns.resolve("u[1,0:2]")
    points = data.columns.to_xarray(data.to_numpy()[:, indices], indices)
    assert np.array_equal(points.u, fields.u[:, 1, :2])
    assert points.u_site.values.tolist() == ["a", "b"]


def test_a_frame_comes_back_with_its_names():
    frame = pd.DataFrame({"load ": [1.0, 2.0, 3.0], "<b>": [4.0, 5.5, 9.0]})
    data = read(frame)
    pd.testing.assert_frame_equal(data.columns.to_pandas(data.to_numpy(), [0, 1]), frame)
    assert data.columns.resolve("load").tolist() == [0]
