"""Kernel sets: interchangeable implementations of `Kernels` that give the same bits."""

from gputree.arrays import HOST, Space
from gputree.kernels.cpu import CpuKernels
from gputree.kernels.interface import Kernels
from gputree.kernels.portable import PortableKernels

__all__ = ["Kernels", "make_kernels"]


def make_kernels(space: Space, choice: str, n_threads: int) -> Kernels:
    """The kernel set for one call. `choice` is "auto", "portable" or "fused"."""
    if space is HOST and choice != "portable":
        return CpuKernels(n_threads)
    if choice == "fused":  # on CUDA, "auto" waits until a real card has shown these to be right
        from gputree.kernels.cuda.fused import CudaKernels

        return CudaKernels(space)
    return PortableKernels(space)
