"""Writing LLVM's vector instructions, for `tiles` and `lanes`. Importing this loads Numba."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features


def _register_file() -> tuple[int, int]:
    features = config.CPU_FEATURES
    features = (get_host_cpu_features() if features is None else features).split(",")
    if "+avx512f" in features:
        return 64, 32
    if "+avx" in features:
        return 32, 16
    return 16, 16 if binding.get_process_triple().startswith("x86") else 32


VECTOR_BYTES, REGISTERS = _register_file()
INDEX, LANE = ir.IntType(64), ir.IntType(32)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call one of LLVM's intrinsics."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.VectorType(scalar.type, lanes)(ir.Undefined)
    first = builder.insert_element(blank, scalar, LANE(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(LANE, lanes)(None))


class Emitter:
    """Writes vector instructions on the element type of a call's first array."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.builder = builder
        self.args = [
            context.make_array(kind)(context, builder, arg).data
            if isinstance(kind, types.Array)
            else arg
            for kind, arg in zip(signature.args, args, strict=True)
        ]
        dtype = signature.args[0].dtype
        self.itemsize = dtype.bitwidth // 8
        self.lanes = VECTOR_BYTES // self.itemsize
        self.type = ir.VectorType(context.get_value_type(dtype), self.lanes)
        self.suffix = f"v{self.lanes}f{dtype.bitwidth}"

    def at(self, pointer: Any, *offsets: Any) -> Any:
        for offset in offsets:
            pointer = self.builder.gep(pointer, [INDEX(offset) if type(offset) is int else offset])
        return pointer

    def times(self, index: Any, factor: int) -> Any:
        return self.builder.mul(index, INDEX(factor))

    def item(self, pointer: Any, *offsets: Any) -> Any:
        return self.builder.load(self.at(pointer, *offsets))

    def address(self, pointer: Any, *offsets: Any) -> Any:
        return self.builder.bitcast(self.at(pointer, *offsets), self.type.as_pointer())

    def load(self, pointer: Any, *offsets: Any) -> Any:
        return self.builder.load(self.address(pointer, *offsets), align=self.itemsize)

    def store(self, vector: Any, pointer: Any, *offsets: Any) -> None:
        self.builder.store(vector, self.address(pointer, *offsets), align=self.itemsize)

    def prefetch(self, pointer: Any, *offsets: Any) -> None:
        """Start to fetch a cache line that will be written."""
        options = LANE(1), LANE(3), LANE(1)
        call(self.builder, "prefetch.p0", ir.VoidType(), self.at(pointer, *offsets), *options)

    def move(self, target: Any, source: Any, count: int) -> None:
        piece = ir.VectorType(self.type.element, count).as_pointer()
        target, source = (self.builder.bitcast(each, piece) for each in (target, source))
        self.builder.store(self.builder.load(source, align=self.itemsize), target, self.itemsize)

    def splat(self, scalar: Any) -> Any:
        return splat(self.builder, scalar, self.lanes)

    def register(self, initial: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, initial)

    def add_product(self, register: Any, left: Any, right: Any) -> None:
        total = self.builder.load(register)
        fused = call(self.builder, f"fmuladd.{self.suffix}", self.type, left, right, total)
        self.builder.store(fused, register)


def emitted(write: Callable[..., None], *kinds: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emitter = Emitter(context, builder, signature, args)
        write(emitter, *emitter.args)
        return context.get_dummy_value()

    widened = [types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds]
    return types.void(*widened), generate
