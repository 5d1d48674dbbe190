"""Dates, times, durations and decimals keep their order and their differences."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gputree import DecisionTreeRegressor, DetrendedRegressor
from tests.inputs.holders import HOLDERS, learned, reread

EAST = dt.timezone(dt.timedelta(hours=2))
CASES = {
    "date": ("datetime", [dt.date(1970, 1, 3), None, dt.date(1, 1, 1)], [172800, -62135596800]),
    "datetime": (
        "datetime",
        [dt.datetime(1970, 1, 1, 1), None, dt.datetime(1969, 12, 31, 23, 59, 59, 500_000)],
        [3600, -0.5],
    ),
    "zoned": (
        "instant",
        [dt.datetime(1970, 1, 1, 3, tzinfo=dt.UTC), None, dt.datetime(1970, 1, 1, tzinfo=EAST)],
        [10800, -7200],
    ),
    "duration": ("duration", [dt.timedelta(1), None, dt.timedelta(seconds=-1.25)], [86400, -1.25]),
    "time": ("time", [dt.time(1, 1), None, dt.time(0, 0, 0, 250_000)], [3660, 0.25]),
    "decimal": (None, [Decimal("0.1"), None, Decimal("-123456.7")], [0.1, -123456.7]),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("case", CASES)
def test_every_library_gives_the_same_seconds(holder, case):
    kind, cells, (first, last) = CASES[case]
    values, coding = learned(HOLDERS[holder]({"a": cells}))
    assert (coding and coding.kind, values) == (kind, [first, None, last])


def test_numpy_dates_and_pandas_periods():
    months = ["1970-02", "NaT"]
    assert learned(np.array(months, "M8[M]")[:, None])[0] == [31 * 86400, None]
    assert learned(pd.DataFrame({"a": pd.PeriodIndex(months, freq="M")}))[0] == [31 * 86400, None]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/New_York"])
def test_neither_unit_nor_zone_changes_a_value(unit, zone):
    times = pd.date_range("2021-03-13", periods=50, freq="3600123ms", tz="Europe/Oslo", unit="us")
    X, other = pd.DataFrame({"a": times}), pd.DataFrame({"a": times.as_unit(unit).tz_convert(zone)})
    backed = pa.table(other).to_pandas(types_mapper=pd.ArrowDtype)
    for given in (other, other.astype(object), pl.from_pandas(other), pa.table(other), backed):
        assert reread(X, given) == learned(X)[0]
        assert learned(given) == learned(X)


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]", "M8[us]"])
def test_neighbouring_ticks_stay_apart(hold, dtype):
    start = 1_700_000_000 * (10**9 if "ns" in dtype else 10**6)
    X = hold({"a": (start + np.arange(4)).astype(dtype)})
    assert DecisionTreeRegressor().fit(X, range(4)).predict(X).tolist() == [0, 1, 2, 3]


def test_nanoseconds_of_the_day_stay_apart():
    X = pl.DataFrame({"a": [1, 2]}).cast(pl.Time)
    for given in (X, X.to_arrow()):
        assert learned(given)[0] == [1e-9, 2e-9]


def test_nanoseconds_that_would_merge_are_refused():
    times = np.array(["1990-01-01", "2020-01-01", "2020-01-01T00:00:00.000000001"], "M8[ns]")
    with pytest.raises(ValueError, match=r"'a'.*2020-01-01 00:00:00.000000001.*coarser"):
        learned(pd.DataFrame({"a": times}))
    assert len(set(learned(pd.DataFrame({"a": times[::2]}))[0])) == 2


@pytest.mark.parametrize("holder", HOLDERS)
def test_decimals_that_would_merge_are_refused(holder):
    cells = [Decimal("0.1" + "0" * 20 + digit) for digit in "12"]
    with pytest.raises(ValueError, match=r"'a'.*cannot tell apart"):
        learned(HOLDERS[holder]({"a": cells}))


def test_times_with_and_without_a_zone_do_not_mix():
    cells = [dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 1, tzinfo=EAST)]
    with pytest.raises(ValueError, match="'a' of X mixes"):
        learned(pd.DataFrame({"a": cells}))


def test_a_trend_over_dates():
    X = pd.DataFrame({"shop": ["x", "y"] * 20, "day": pd.date_range("2020", periods=40, unit="s")})
    model = DetrendedRegressor(DecisionTreeRegressor(), "day").fit(X[:30], range(30))
    assert model.coef_ * 86400 == pytest.approx([1])
    later = pl.from_pandas(X.astype({"day": "M8[ns]"}))[30:, ::-1]
    assert model.predict(later) == pytest.approx(range(30, 40))
    with pytest.raises(ValueError, match=r"'shop'.*no order"):
        model.set_params(columns="shop").fit(X, range(40))
