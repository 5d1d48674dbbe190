"""A stand-in for cuDF: pandas inside, and only the documented calls that gputree may make.

Like cuDF it refuses implicit conversion to NumPy, and `to_cupy` refuses nulls and text.
"""

import sys
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa

from tests.strict import OnCard

__version__ = "26.08.00"
downloads = []  # the length of each object that was brought to the host


def installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "cudf", sys.modules[__name__])
    downloads.clear()


class _OnCard:
    def __init__(self, host):
        self._host, self.ndim, self.shape = host, host.ndim, host.shape

    def __len__(self):
        return len(self._host)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a host NumPy array is not allowed.")

    def to_cupy(self):
        values = self._host.to_numpy()
        assert values.dtype.kind in "biuf"
        return OnCard(values)

    def to_pandas(self):
        downloads.append(len(self))
        return self._host

    def to_arrow(self):
        return pa.array(self.to_pandas())


class Index(_OnCard):
    pass


class CategoricalDtype:
    def __init__(self, host):
        self.categories, self.ordered = Index(host.categories), host.ordered

    def __str__(self):
        return "category"


class Series(_OnCard):
    @property
    def dtype(self):
        dtype = self._host.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return CategoricalDtype(dtype)
        return dtype

    @property
    def hasnans(self):
        return self._host.hasnans

    @property
    def cat(self):
        codes = self._host.cat.codes
        return SimpleNamespace(codes=Series(codes.astype("Int8").mask(codes < 0).astype("UInt8")))

    @property
    def dt(self):
        return SimpleNamespace(tz_convert=lambda zone: Series(self._host.dt.tz_convert(zone)))

    def astype(self, dtype):
        assert dtype == "int64"
        values = self._host if self._host.dtype.kind in "mM" else self._host.fillna(0)
        return Series(values.astype(dtype).astype("Int64").mask(self._host.isna()))

    def isna(self):
        return Series(self._host.isna())

    def fillna(self, value):
        return Series(self._host.fillna(value))

    def factorize(self):
        codes, distinct = self._host.factorize()
        return OnCard(codes.astype("int8")), Index(distinct)


class DataFrame(_OnCard):
    @property
    def columns(self):
        return self._host.columns

    @property
    def dtypes(self):
        return pd.Series({name: self[name].dtype for name in self.columns})

    @property
    def loc(self):
        return _Indexer(self._host.loc)

    @property
    def iloc(self):
        return _Indexer(self._host.iloc)

    def __getitem__(self, key):
        return (DataFrame if isinstance(key, list) else Series)(self._host[key])


class _Indexer:
    def __init__(self, indexer):
        self._indexer = indexer

    def __getitem__(self, key):
        return DataFrame(self._indexer[key])
