"""Choose where a call runs: its device, kernel set and threads."""

import os

import joblib

from gputree.arrays import HOST
from gputree.kernels import Kernels, make_kernels

SMALL_JOB_CELLS = 1 << 12
"""Asking the system for its cores takes longer than a job of this size."""


def place(device: str, kernels: str, n_jobs: int | None, n_cells: int) -> Kernels:
    if device.startswith("cuda"):
        raise RuntimeError(f"device={device!r} is not available: this build runs on the CPU only.")
    return make_kernels(HOST, kernels, 1 if n_cells < SMALL_JOB_CELLS else count_threads(n_jobs))


def count_threads(n_jobs: int | None) -> int:
    """None is the usable cores, capped by OMP_NUM_THREADS; -1 is all, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores: int = joblib.cpu_count()
    if n_jobs is not None:
        return max(1, cores + 1 + int(n_jobs))
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores
