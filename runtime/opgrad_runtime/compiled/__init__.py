"""The tuned path for large arrays; see docs/compiled-kernels.md. Importing it loads no Numba."""

from opgrad_runtime.compiled.buffers import empty, zeros
from opgrad_runtime.compiled.loops import inline, loop
from opgrad_runtime.compiled.policy import disabled, forced, runs, worthwhile
from opgrad_runtime.compiled.threads import get_num_threads, set_num_threads, split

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
