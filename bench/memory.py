"""The peak memory of a fit, measured in a process of its own. Linux only."""

import pickle
import pkgutil
import re
import tempfile
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.sheet import WARM_UP_ROWS
from gputree.cli.bench.contenders import Contender
from gputree.cli.bench.data import Dataset

START_ROWS = 200
"""The child's first fit loads the libraries. A larger one would leave freed memory behind."""


class Peak(NamedTuple):
    beyond_input: int  # bytes
    model: int  # bytes, pickled


def peak_memory(contender: Contender, data: Dataset) -> Peak:
    if contender.compiles:  # fill the cache on disk, so that the child runs no compiler
        contender.fit(data.head(WARM_UP_ROWS))
    # The child reads the data from files. Making it there would leave a peak of its own, and
    # freed memory for the fit to reuse unseen.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn")) as child,
    ):
        np.save(Path(folder, "X.npy"), data.X)
        np.save(Path(folder, "y.npy"), data.y)
        return child.submit(_fit, contender.path, contender.parameters, Path(folder)).result()


def _fit(path: str, parameters: Mapping[str, Any], folder: Path) -> Peak:
    X, y = np.load(folder / "X.npy"), np.load(folder / "y.npy")
    estimator = pkgutil.resolve_name(path)
    estimator(**parameters).fit(X[:START_ROWS], y[:START_ROWS])
    before = _status("VmRSS")
    model = estimator(**parameters).fit(X, y)
    return Peak(_status("VmHWM") - before, len(pickle.dumps(model)))


def _status(field: str) -> int:
    """Bytes. `getrusage` will not do: a child inherits its parent's peak there."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1])


def megabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:,.0f} MB"
