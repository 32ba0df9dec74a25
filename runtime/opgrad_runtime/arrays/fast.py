"""The tuned path for large arrays; see docs/compiled-kernels.md."""

from opgrad_runtime.arrays.buffers import empty, zeros
from opgrad_runtime.arrays.loops import loop
from opgrad_runtime.arrays.policy import disabled, forced, runs, worthwhile
from opgrad_runtime.arrays.threads import get_num_threads, set_num_threads, split, summed

__all__ = [
    "disabled",
    "empty",
    "forced",
    "get_num_threads",
    "loop",
    "runs",
    "set_num_threads",
    "split",
    "summed",
    "worthwhile",
    "zeros",
]
