"""The tuned path for large arrays; see docs/compiled-kernels.md. Importing it loads no Numba."""

from opgrad_runtime.arrays.buffers import empty, zeros
from opgrad_runtime.arrays.jit.loops import inline, loop
from opgrad_runtime.arrays.policy import disabled, forced, runs, worthwhile
from opgrad_runtime.arrays.threads import get_num_threads, set_num_threads, split

__all__ = [
    "disabled",
    "empty",
    "forced",
    "get_num_threads",
    "inline",
    "loop",
    "runs",
    "set_num_threads",
    "split",
    "worthwhile",
    "zeros",
]
