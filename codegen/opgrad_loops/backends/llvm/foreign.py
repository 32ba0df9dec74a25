"""The C functions behind foreign ones. Calling back into Python would cost microseconds."""

from __future__ import annotations

import functools
import re

from opgrad_loops.capsules import address_in
from opgrad_loops.form.program import Foreign

_IN_LIBM = {"math.gamma": "tgamma", "math.lgamma": "lgamma"}


def in_libm(function: Foreign) -> str | None:
    return _IN_LIBM.get(function.in_c or "")


def in_scipy(function: Foreign, arity: int) -> int | None:
    """The address of a function that takes doubles and then an int, if SciPy exports one."""
    module, _, name = (function.in_c or "").rpartition(".")
    return _exported(name, arity) if module == "scipy.special" else None


@functools.cache
def _exported(name: str, arity: int) -> int | None:
    from scipy import LowLevelCallable
    from scipy.special import cython_special

    # Cython numbers the versions of a function that takes several types.
    for key in cython_special.__pyx_capi__:
        if re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{name}", key):
            found = LowLevelCallable.from_cython(cython_special, key)
            if found.signature.startswith(f"double ({'double, ' * arity}int "):
                return address_in(found)
    return None
