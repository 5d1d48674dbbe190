"""Compile transpiled kernels to machine code as CuPy would, with no driver and no card."""

import os
import re
from struct import unpack_from
from types import SimpleNamespace
from unittest import mock

from cupy._core import core
from cupy.cuda import compiler, function

INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)


class _Unloaded(function.Module):
    """Keeps the machine code that CuPy would hand to the driver."""

    def load(self, cubin):
        self.cubin = cubin


def machine_code(programs, architecture, *options):
    """One cubin of all the programs. Most of a compilation goes to headers, which they share."""
    includes = sorted({line for program in programs for line in INCLUDE.findall(program.code)})
    parts = [
        f"namespace unit_{i} {{{INCLUDE.sub('', program.code)}}}".replace(
            f"void {program.name}(", f"void {program.name}_unit_{i}("
        )
        for i, program in enumerate(programs)
    ]
    options = (*programs[0].options, *options)
    target = f"-arch=sm_{architecture}", "cubin"
    with (
        mock.patch.object(compiler, "function", SimpleNamespace(Module=_Unloaded)),
        mock.patch.object(compiler, "_get_arch_for_options_for_nvrtc", lambda arch: target),
        mock.patch.dict(os.environ, CUPY_CACHE_IN_MEMORY="1"),
    ):
        module = core.compile_with_cache("\n".join(includes + parts), options, arch=architecture)
    return _text_sections(module.cubin)


def fused_kernels(programs, architecture):
    """The kernels whose machine code changes when multiply-adds may not be fused."""
    fused, separate = (
        machine_code(programs, architecture, f"--fmad={v}") for v in ("true", "false")
    )
    assert len(fused) == len(programs)
    return sorted({name.partition("_unit_")[0] for name in fused if fused[name] != separate[name]})


def _text_sections(cubin):
    """Each kernel's instructions, by name. The rest of the ELF file records the options."""
    (table,), (size, count, names) = unpack_from("<Q", cubin, 40), unpack_from("<3H", cubin, 58)
    headers = [unpack_from("<I20x2Q", cubin, table + i * size) for i in range(count)]
    sections = {}
    for name_offset, offset, length in headers:
        first = headers[names][1] + name_offset
        name = cubin[first : cubin.index(0, first)].decode()
        if name.startswith(".text."):
            sections[name.removeprefix(".text.")] = cubin[offset : offset + length]
    return sections
