"""Every kernel compiles for real cards, and rounds there as it does on the CPU."""

import re
from pathlib import Path

import numpy as np
import pytest

from gputree.kernels import cuda
from gputree.kernels.cuda.compiler import compiled, launch
from gputree.kernels.cuda.warps import thread_index
from tests.cuda.cases import CASES
from tests.cuda.emulator import PROGRAMS, EmulatedSpace, emulated
from tests.cuda.offline import fused_kernels
from tests.cuda.test_emulated import OPERATIONS


@pytest.fixture(scope="module")
def programs():
    """The package's kernels, for each set of constants and types that they are launched with."""
    with emulated():
        for case in CASES.values():
            case.fit(device="cuda", kernels="fused").predict(case.X)
    for operation in OPERATIONS.values():
        operation(EmulatedSpace(), "fused")
    ours = [p for (kernel, _), p in PROGRAMS.items() if kernel.__module__.startswith("gputree.")]
    return list(dict.fromkeys(ours))


def test_some_case_launches_each_kernel(programs):
    source = "".join(file.read_text() for file in Path(cuda.__file__).parent.rglob("*.py"))
    declared = set(re.findall(r"(?<!def )\bcompiled\(\s*(\w+)", source))
    assert {program.name for program in programs} == declared


def test_no_multiply_add_is_fused_on_sm_80(programs):
    assert fused_kernels(programs, "80") == []


def test_no_multiply_add_is_fused_on_sm_90_with_arrays_past_2_gib(programs):
    """CuPy indexes such arrays with 64 bits, which is another type."""
    large = [p._replace(code=re.sub(r"(CArray<[^>]*)true>", r"\1false>", p.code)) for p in programs]
    assert fused_kernels(large, "90") == []


def _cross_multiplied(sums, weights):
    if thread_index() == 0:
        sums[0] = sums[0] * weights[1] - sums[1] * weights[0]


def test_a_planted_multiply_add_is_caught():
    kernel = compiled(_cross_multiplied)
    launch(EmulatedSpace(), kernel, 1, np.ones(2), np.ones(2))
    planted = [program for (launched, _), program in PROGRAMS.items() if launched is kernel]
    assert fused_kernels(planted, "90") == ["_cross_multiplied"]
