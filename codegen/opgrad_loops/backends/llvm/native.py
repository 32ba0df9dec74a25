"""Calling a program's machine code."""

from __future__ import annotations

import ctypes
import struct
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_loops.backends.llvm import foreign, machine, workspace
from opgrad_loops.backends.llvm.lowering import Lowering
from opgrad_loops.form.program import BOOL, INT, Atom, Foreign, Program, Region

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_double))
_from_buffer: Any = ctypes.c_char.from_buffer
_addressof, _ndarray = ctypes.addressof, np.ndarray


class _Raised(threading.local):
    error: BaseException | None = None  # by a foreign function, which C cannot pass on


_raised = _Raised()


class Native:
    def __init__(self, program: Program) -> None:
        lowering = Lowering(program)
        self._function = machine.loaded(str(lowering.module))
        self._checks = lowering.checks
        self._callbacks = [
            foreign.in_scipy(*each) or _callback(*each) for each in lowering.foreign.items()
        ]
        self._addresses = [ctypes.cast(each, ctypes.c_void_p).value for each in self._callbacks]
        params = [*program.inputs, *program.outputs]
        self._pack = struct.Struct(word_format(params) + "q" * len(self._addresses)).pack
        self._pack_one = struct.Struct(word_format(params, "q8x") + "q" * len(self._addresses)).pack
        self._outputs = len(program.outputs)

    def __call__(self, start: int, stop: int, args: Sequence[Any], batched: bool) -> None:
        """Run these samples. An array holds one dense sample, or if `batched`, one in each row."""
        packed = None
        if not batched:
            try:  # several times quicker, but it needs dense, writable arrays with elements
                words = [_addressof(_from_buffer(x)) if type(x) is _ndarray else x for x in args]
                packed = self._pack_one(*words, *self._addresses)
            except (TypeError, ValueError):
                packed = None

        def undo() -> None:
            for output in args[len(args) - self._outputs :]:
                output[slice(start, stop) if batched else ...] = 0

        packed = packed or self._packed(args, batched)
        if failed := workspace.run(self._function, start, stop, packed, undo):
            raise self._error(*failed)

    def _packed(self, args: Sequence[Any], batched: bool) -> bytes:
        words: list[Any] = []
        for arg in args:
            if type(arg) is np.ndarray:
                words += arg.ctypes.data, arg.strides[0] if batched else 0
            else:
                words.append(arg)
        return self._pack(*words, *self._addresses)

    def _error(self, status: int, details: bytes) -> BaseException:
        if status != workspace.FOREIGN_FAILED:
            return workspace.error(self._checks, status, details)
        error, _raised.error = _raised.error, None
        return error or KeyboardInterrupt()  # nothing else can strike outside the `try`


def word_format(atoms: Sequence[Atom], array: str = "qq") -> str:
    """An array is its address, and the bytes from one sample to the next."""
    return "".join(
        array if isinstance(atom.type, Region) else "q" if atom.type in (BOOL, INT) else "d"
        for atom in atoms
    )


def _callback(function: Foreign, arity: int) -> Any:
    def call(cells: Any) -> None:
        try:
            with np.errstate(all="ignore"):
                cells[1] = function.evaluate(*map(np.float64, cells[2 : 2 + arity]))
            cells[0] = 1
        except BaseException as error:
            _raised.error = error

    return _CALLBACK(call)
