"""Fused fits for compute-sanitizer to watch: ``python -m tests.cuda.small_fits``."""

import cupy

from tests.cuda.cases import CASES

if __name__ == "__main__":
    cupy.cuda.set_allocator(None)  # inside a pool's block, an overrun would go unseen
    for case in CASES.values():
        case.fit(device="cuda", kernels="fused").predict(case.X)
