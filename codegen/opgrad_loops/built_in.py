"""Calling a built-in loop. It is compiled for the kinds of its arguments, when they first occur."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad_loops.backends.llvm import machine, workspace
from opgrad_loops.fingerprints import fingerprint

CHECKS = False  # `pytest --check-loops` sets it
_from_buffer: Any = ctypes.c_char.from_buffer
_addressof, _ndarray = ctypes.addressof, np.ndarray
_NUMBERS = int, float, np.number


class BuiltIn:
    """A function of `start`, `stop` and further arguments.

    Those are arrays, numbers and tuples. Any other, such as a bool, a string, a function or None,
    is a constant of the machine code.
    """

    def __init__(
        self, function: Callable[..., None], *, reassociate: bool, contract: bool, vectorise: bool
    ) -> None:
        self._function, self._options = function, (reassociate, contract, vectorise)
        self._variants: dict[Any, tuple[Any, Callable[..., bytes]]] = {}

    def bind(self, args: Sequence[Any]) -> tuple[Any, bytes]:
        """The machine code, and its arguments after `start` and `stop`. They point into `args`."""
        kinds, words = list[Any](), list[Any]()
        _flatten(args, kinds, words)
        variant = self._variants.get(key := (CHECKS, *kinds))
        if variant is None:
            facts = fingerprint(self._function, self._options, key)
            code = machine.loaded_by(
                facts, lambda: str(self._lowered(args).module), vectorise=self._options[2]
            )
            formats = ["d" if isinstance(each, float | np.floating) else "q" for each in words]
            variant = self._variants[key] = code, struct.Struct("".join(formats)).pack
        return variant[0], variant[1](*words)

    def run(self, start: int, stop: int, args: Sequence[Any]) -> None:
        code, packed = self.bind(args)
        if failed := workspace.run_range(code, start, stop, packed):
            raise self.error(args, failed)

    def error(self, args: Sequence[Any], failure: workspace.Failure) -> Exception:
        return workspace.error(self._lowered(args).checks, *failure)

    def _lowered(self, args: Sequence[Any]) -> Any:
        # Code that is on disk needs neither of these.
        from opgrad_loops.backends.llvm.lowering import Lowering
        from opgrad_loops.parse.built_in import read

        reassociate, contract, _ = self._options
        program = read(self._function, (0, 0, *args), reassociate=reassociate, checks=CHECKS)
        return Lowering(program, inlines=True, fused=contract)


def _flatten(args: Sequence[Any], kinds: list[Any], words: list[Any]) -> None:
    """List what the machine code depends on, and what it is given."""
    for arg in args:
        kind = type(arg)
        if isinstance(arg, _ndarray):
            flags = arg.flags
            is_dense, is_writable = flags.c_contiguous, flags.writeable
            kinds.append((arg.dtype, arg.ndim, is_dense, is_writable))
            # The buffer protocol is several times quicker than `ctypes`.
            is_buffer = is_dense and is_writable and arg.size
            words += _addressof(_from_buffer(arg)) if is_buffer else arg.ctypes.data, 0, *arg.shape
            if not is_dense:
                if not flags.aligned:
                    raise ValueError("a built-in loop needs aligned arrays")
                words += [stride // arg.itemsize for stride in arg.strides]
        elif isinstance(arg, _NUMBERS) and kind is not bool:
            kinds.append(kind)
            words.append(arg)
        elif isinstance(arg, tuple):
            kinds.append((kind, len(arg)))
            _flatten(arg, kinds, words)
        else:
            kinds.append(arg)
