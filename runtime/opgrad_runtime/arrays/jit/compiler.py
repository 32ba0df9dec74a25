"""Everything that touches Numba's compiler. It is imported when the first loop is called."""

from __future__ import annotations

import os
import types as python_types
from typing import Any

import numba
from numba.core import compiler, lowering, serialize, typed_passes, types
from numba.core.caching import NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import register_pass
from numba.core.runtime import rtsys
from numba.extending import lower_builtin, type_callable

from opgrad_loops import cache
from opgrad_loops.backends.llvm import elementary
from opgrad_loops.backends.llvm.registers import Register
from opgrad_runtime.arrays.jit import lanes_ir  # noqa: F401  # registers the vector types
from opgrad_runtime.arrays.jit.fingerprints import fingerprint
from opgrad_runtime.arrays.jit.loops import Loop

# A child forked while another thread compiles would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def dispatcher(loop: Loop) -> Any:
    source, key = loop.function, fingerprint(loop)
    function = python_types.FunctionType(
        source.__code__, source.__globals__, None, source.__defaults__, source.__closure__
    )
    # Symbols are named after this, and those of two cached loops must never be the same.
    function.__qualname__ = f"{source.__name__}_{key[:16]}"
    native = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        fastmath=set(loop.flags),
        forceinline=loop.inline,
        no_cfunc_wrapper=True,
        pipeline_class=_Compiler,
    )
    native._cache = _DiskCache(key)
    return native


class _WideLower(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        # LLVM stops at 256 bits on Intel unless asked. llvmlite's own `add` refuses this name.
        set.add(self.function.attributes, '"prefer-vector-width"="512"')


@register_pass(mutates_CFG=True, analysis_only=False)
class _WideLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "opgrad_wide_lowering"
    lowering_class = _WideLower


class _Compiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_WideLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class _DiskCache(NullCache):  # type: ignore[misc]
    """Numba's own cache misses a change in a callee, and raises on a damaged file."""

    def __init__(self, key: str) -> None:
        self._key = key

    def _name(self, signature: Any, codegen: Any) -> str:
        return cache.digest(self._key, signature, codegen.magic_tuple(), numba.__version__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = cache.read(self._name(signature, context.codegen()))
        if content is None:
            return None
        # No `context.refresh()`: machine code needs none of the typing rules that it loads.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *serialize.pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # addresses are of this process alone
            cache.write(self._name(signature, result.codegen), serialize.dumps(result._reduce()))


def _register(function: Any) -> None:
    """Let loops call a function of `elementary`, which writes its instructions in their midst."""
    arity = function.__code__.co_argcount

    @type_callable(function)  # type: ignore[untyped-decorator]
    def infer(_context: Any) -> Any:
        if arity == 2:
            return lambda x, y: x if isinstance(x, types.Float) and x == y else None
        return lambda x: x if isinstance(x, types.Float) else None

    @lower_builtin(function, *[types.Float] * arity)  # type: ignore[untyped-decorator]
    def lower(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return function(*[Register(builder, each) for each in args]).ir


for _name in elementary.__all__:
    _register(getattr(elementary, _name))
