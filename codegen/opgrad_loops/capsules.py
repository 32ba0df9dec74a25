"""The addresses of the C functions that SciPy exports."""

import ctypes
from typing import Any

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def address_in(exported: Any) -> int:
    """That of a `scipy.LowLevelCallable`."""
    return int(_pointer_in(exported.function, exported.signature.encode()))
