"""Inner loops on explicit vectors, whose sums stay in registers. Importing this loads Numba.

The arrays are flat and contiguous. A tile's shape is fixed at compile time, so it is passed as a
pair of tuples whose lengths are its rows and columns.
"""

# mypy: disable-error-code="untyped-decorator"
from __future__ import annotations

import itertools
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from opgrad_runtime.arrays.jit.vectors import INDEX, LANE, Emitter, call, emitted
from opgrad_runtime.arrays.jit.vectors import REGISTERS as REGISTERS
from opgrad_runtime.arrays.jit.vectors import VECTOR_BYTES as VECTOR_BYTES

Tile: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]


def tile(rows: int, columns: int) -> Tile:
    return (0,) * rows, (0,) * columns


@intrinsic
def copy(_typing: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """`target[to : to + count] = source[start : start + count]`, quick for short runs."""

    def masked(emit: Emitter, target: Any, to: Any, source: Any, start: Any, count: Any) -> None:
        builder = emit.builder
        ramp = ir.VectorType(LANE, emit.lanes)(list(range(emit.lanes)))
        with cgutils.for_range_slice(builder, INDEX(0), count, INDEX(emit.lanes)) as (done, _):
            # Masking every step also keeps LLVM from calling memcpy for a few elements.
            left = call(builder, "smin.i64", INDEX, builder.sub(count, done), INDEX(emit.lanes))
            mask = builder.icmp_signed("<", ramp, emit.splat(builder.trunc(left, LANE)))
            options = LANE(emit.itemsize), mask
            origin, destination = emit.address(source, start, done), emit.address(target, to, done)
            suffix = f"{emit.suffix}.p0"
            vector = call(
                builder, f"masked.load.{suffix}", emit.type, origin, *options, emit.type(None)
            )
            call(builder, f"masked.store.{suffix}", ir.VoidType(), vector, destination, *options)

    def overlapping(
        emit: Emitter, target: Any, to: Any, source: Any, start: Any, count: Any
    ) -> None:
        """The last piece ends where the run does. Narrower masked stores are slow on AMD's CPUs."""
        builder, done = emit.builder, emit.builder.append_basic_block()
        target, source = emit.at(target, to), emit.at(source, start)
        for halvings in range(emit.lanes.bit_length()):
            length = emit.lanes >> halvings
            with builder.if_then(builder.icmp_signed(">=", count, INDEX(length))):
                last = builder.sub(count, INDEX(length))
                with cgutils.for_range_slice(builder, INDEX(0), count, INDEX(length)) as (step, _):
                    place = call(builder, "smin.i64", INDEX, step, last)
                    emit.move(emit.at(target, place), emit.at(source, place), length)
                builder.branch(done)
        builder.branch(done)
        builder.position_at_end(done)

    return emitted(masked if VECTOR_BYTES == 64 else overlapping, target, to, source, start, count)


@intrinsic
def copy_column(_typing: Any, like: Any, target: Any, source: Any, shape: Any) -> Any:
    """Copy as many elements between addresses as a tile has rows."""
    rows = len(shape[0])

    def write(emit: Emitter, like: Any, target: Any, source: Any, _: Any) -> None:
        target, source = (emit.builder.inttoptr(each, like.type) for each in (target, source))
        emit.move(target, source, rows)

    return emitted(write, like, target, source, shape)


@intrinsic
def weighted_sums(
    _typing: Any, out: Any, pitch: Any, source: Any, starts: Any, offsets: Any, depth: Any,
    weights: Any, bias: Any, shape: Any,
) -> Any:  # fmt: skip
    """For each row r, and the vector at each column's start s, with k below `depth`:

    `out[r * pitch + s] = bias[r] + sum(weights[k * rows + r] * source[offsets[k] + s])`
    """
    rows, columns = map(len, shape)

    def write(emit: Emitter, *args: Any) -> None:
        out, pitch, source, starts, offsets, depth, weights, bias, _ = args
        places = [emit.item(starts, column) for column in range(columns)]
        sums = [
            [emit.register(emit.splat(emit.item(bias, row))) for _ in places] for row in range(rows)
        ]
        with cgutils.for_range(emit.builder, depth) as step:
            offset = emit.item(offsets, step.index)
            vectors = [emit.load(source, place, offset) for place in places]
            for row, registers in enumerate(sums):
                weight = emit.splat(emit.item(weights, emit.times(step.index, rows), row))
                for register, vector in zip(registers, vectors, strict=True):
                    emit.add_product(register, weight, vector)
        for row, registers in enumerate(sums):
            for register, place in zip(registers, places, strict=True):
                emit.store(emit.builder.load(register), out, emit.times(pitch, row), place)

    return emitted(write, out, pitch, source, starts, offsets, depth, weights, bias, shape)


@intrinsic
def add_dots(
    _typing: Any, out: Any, width: Any, left: Any, pitch: Any, right: Any, offsets: Any,
    starts: Any, count: Any, shape: Any,
) -> Any:  # fmt: skip
    """For each row r and column c, over the vectors at the first `count` starts s:

    `out[r * width + c] += sum(left[r * pitch + s] * right[offsets[c] + s])`
    """
    rows, columns = map(len, shape)

    def write(emit: Emitter, *args: Any) -> None:
        out, width, left, pitch, right, offsets, starts, count, _ = args
        builder = emit.builder
        lines = [emit.at(right, emit.item(offsets, column)) for column in range(columns)]
        sums = [[emit.register(emit.type(None)) for _ in range(rows)] for _ in lines]
        with cgutils.for_range(builder, count) as step:
            start = emit.item(starts, step.index)
            factors = [emit.load(left, emit.times(pitch, row), start) for row in range(rows)]
            for line, registers in zip(lines, sums, strict=True):
                vector = emit.load(line, start)
                for register, factor in zip(registers, factors, strict=True):
                    emit.add_product(register, factor, vector)
        vectors = [builder.load(register) for registers in sums for register in registers]
        for first in range(0, len(vectors), emit.lanes):
            batch = vectors[first : first + emit.lanes]
            totals = _lane_sums(emit, batch)
            for lane in range(len(batch)):
                total = builder.extract_element(totals, LANE(lane))
                column, row = divmod(first + lane, rows)
                place = emit.at(out, emit.times(width, row), column)
                builder.store(builder.fadd(builder.load(place), total), place)

    return emitted(write, out, width, left, pitch, right, offsets, starts, count, shape)


def _lane_sums(emit: Emitter, vectors: list[Any]) -> Any:
    """A vector whose lane i is the sum of `vectors[i]`. Merging pairs shares the shuffles."""
    vectors = vectors + [emit.type(None)] * (emit.lanes - len(vectors))
    pattern = ir.VectorType(LANE, emit.lanes)
    halves = [pattern(list(range(odd, 2 * emit.lanes, 2))) for odd in (0, 1)]
    while len(vectors) > 1:
        vectors = [
            emit.builder.fadd(*[emit.builder.shuffle_vector(*pair, half) for half in halves])
            for pair in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


@intrinsic
def product(
    _typing: Any, like: Any, out: Any, pitch: Any, start: Any, start_pitch: Any, left: Any,
    row_step: Any, depth_step: Any, right: Any, depth: Any, shape: Any,
) -> Any:  # fmt: skip
    """One tile of `out = start + left @ right`, at addresses of elements of the type of `like`.

    `right` is packed: for each of `depth` steps, one vector for each of the tile's columns.
    """
    rows, columns = map(len, shape)

    def write(emit: Emitter, like: Any, *args: Any) -> None:
        out, pitch, start, start_pitch, left, row_step, depth_step, right, depth, _ = args
        builder, spans = emit.builder, [column * emit.lanes for column in range(columns)]
        out, start, left, right = (
            builder.inttoptr(a, like.type) for a in (out, start, left, right)
        )
        lines = [emit.at(left, emit.times(row_step, row)) for row in range(rows)]
        for row, span in itertools.product(range(rows), spans):
            emit.prefetch(out, emit.times(pitch, row), span)
        # `start` is added last: a long product then sums block by block, and keeps its digits.
        sums = [[emit.register(emit.type(None)) for _ in spans] for _ in range(rows)]
        with cgutils.for_range(builder, depth) as step:
            packed = emit.times(step.index, columns * emit.lanes)
            vectors = [emit.load(right, packed, span) for span in spans]
            along = builder.mul(step.index, depth_step)
            for line, registers in zip(lines, sums, strict=True):
                factor = emit.splat(emit.item(line, along))
                for register, vector in zip(registers, vectors, strict=True):
                    emit.add_product(register, factor, vector)
        for row, registers in enumerate(sums):
            for register, span in zip(registers, spans, strict=True):
                earlier = emit.load(start, emit.times(start_pitch, row), span)
                total = builder.fadd(earlier, builder.load(register))
                emit.store(total, out, emit.times(pitch, row), span)

    kinds = like, out, pitch, start, start_pitch, left, row_step, depth_step, right, depth, shape
    return emitted(write, *kinds)


@intrinsic
def copy_vectors(
    _typing: Any, like: Any, target: Any, pitch: Any, source: Any, step: Any, rows: Any, count: Any
) -> Any:
    """Copy `rows` runs of `count` whole vectors between addresses."""

    def write(emit: Emitter, like: Any, *args: Any) -> None:
        target, pitch, source, step, rows, count = args
        builder = emit.builder
        target, source = (builder.inttoptr(each, like.type) for each in (target, source))
        with cgutils.for_range(builder, rows) as row, cgutils.for_range(builder, count) as column:
            span = emit.times(column.index, emit.lanes)
            vector = emit.load(source, builder.mul(row.index, step), span)
            emit.store(vector, target, builder.mul(row.index, pitch), span)

    return emitted(write, like, target, pitch, source, step, rows, count)


@intrinsic
def transpose_square(
    _typing: Any, like: Any, target: Any, pitch: Any, source: Any, step: Any
) -> Any:
    """Transpose a square of one vector's width between addresses, in registers."""

    def write(emit: Emitter, like: Any, target: Any, pitch: Any, source: Any, step: Any) -> None:
        builder, lanes, half = emit.builder, emit.lanes, emit.lanes // 2
        target, source = (builder.inttoptr(each, like.type) for each in (target, source))
        vectors = [emit.load(source, emit.times(step, row)) for row in range(lanes)]
        weaves = [
            ir.VectorType(LANE, lanes)([first + i // 2 + lanes * (i % 2) for i in range(lanes)])
            for first in (0, half)
        ]
        for _ in range(lanes.bit_length() - 1):  # each round is a perfect shuffle
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [builder.shuffle_vector(*pair, weave) for pair in pairs for weave in weaves]
        for row, vector in enumerate(vectors):
            emit.store(vector, target, emit.times(pitch, row))

    return emitted(write, like, target, pitch, source, step)
