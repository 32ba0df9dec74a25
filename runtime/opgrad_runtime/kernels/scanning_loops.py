"""Compiled loops for running totals, products and extremes. Totals are kept in double precision."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime import compiled
from opgrad_runtime.compiled import copies


def _blocks(array: Any, dim: int) -> Any:
    """The array as row-major (outer, length, inner)."""
    return copies.contiguous(array).reshape(math.prod(array.shape[:dim]), array.shape[dim], -1)


def accumulate(array: Any, dim: int, multiply: bool, reverse: bool) -> Any:
    blocks = _blocks(array, dim)
    out = compiled.empty(blocks.shape, array.dtype)
    outer, _, inner = blocks.shape
    along = _along_rows if inner == 1 else _down_columns
    compiled.split(along, outer * inner, blocks, multiply, reverse, out, work=2 * array.size)
    return out.reshape(array.shape)


@compiled.loop
def _along_rows(
    start: int, stop: int, blocks: Any, multiply: bool, reverse: bool, out: Any
) -> None:
    length = blocks.shape[1]
    # Each step waits for the one before, so two rows go at once. An odd row is its own partner.
    for row in range(start, stop, 2):
        partner = min(row + 1, stop - 1)
        terms, others, written, beside = blocks[row], blocks[partner], out[row], out[partner]
        total = other = 1.0 if multiply else -0.0
        for step in range(length):
            at = np.uint64(length - 1 - step if reverse else step)
            if multiply:
                total, other = total * terms[at, 0], other * others[at, 0]
            else:
                total, other = total + terms[at, 0], other + others[at, 0]
            written[at, 0], beside[at, 0] = total, other


@compiled.loop
def _down_columns(
    start: int, stop: int, blocks: Any, multiply: bool, reverse: bool, out: Any
) -> None:
    length, inner = blocks.shape[1:]
    running = np.empty(inner)
    for block in range(start // inner, (stop - 1) // inner + 1):
        first, last = max(start - block * inner, 0), min(stop - block * inner, inner)
        running[:] = 1.0 if multiply else -0.0
        for step in range(length):
            at = length - 1 - step if reverse else step
            terms, written = blocks[block, at, first:last], out[block, at, first:last]
            for j in range(len(terms)):
                total = running[j] * terms[j] if multiply else running[j] + terms[j]
                running[j] = written[j] = total


def running_extreme_at(array: Any, dim: int, largest: bool) -> Any:
    blocks = _blocks(array, dim)
    out = compiled.empty(blocks.shape, np.dtype(np.int64))
    lines, sign = blocks.shape[0] * blocks.shape[2], array.dtype.type(1 if largest else -1)
    compiled.split(_running_extreme_at, lines, blocks, sign, out, work=2 * array.size)
    return out.reshape(array.shape)


@compiled.loop
def _running_extreme_at(start: int, stop: int, blocks: Any, sign: Any, out: Any) -> None:
    length, inner = blocks.shape[1:]
    bests = np.empty(inner, blocks.dtype)
    for block in range(start // inner, (stop - 1) // inner + 1):
        values, places = blocks[block], out[block]
        if inner == 1:
            best, place = sign * values[0, 0], 0
            for at in range(length):
                value = sign * values[at, 0]
                if value >= best or value != value:
                    best, place = value, at
                places[at, 0] = place
            continue
        first, last = max(start - block * inner, 0), min(stop - block * inner, inner)
        bests[:] = -np.inf
        for at in range(length):
            for j in range(np.uint64(first), np.uint64(last)):
                value = sign * values[at, j]
                if value >= bests[j] or value != value:
                    bests[j], places[at, j] = value, at
                else:
                    places[at, j] = places[at - 1, j]


def row_products(rows: Any) -> Any:
    """For a row-major float32 matrix."""
    out = np.empty(len(rows), rows.dtype)
    compiled.split(_row_products, len(rows), rows, out, work=rows.size)
    return out


@compiled.loop
def _row_products(start: int, stop: int, rows: Any, out: Any) -> None:
    for row in range(start, stop):
        factors = rows[row]
        total = _product_in_any_order(factors)
        if not 0 < abs(total) < np.inf:  # one lane may have overflowed as another vanished
            total = 1.0
            for factor in factors:
                total *= factor
        out[row] = total


@compiled.loop(reassociate=True)
def _product_in_any_order(factors: Any) -> float:
    total = 1.0
    for at in range(len(factors)):
        total *= factors[at]
    return total


def product_of_others(array: Any) -> Any:
    rows = copies.contiguous(array).reshape(-1, array.shape[-1])
    out = compiled.empty(rows.shape, rows.dtype)

    def part(start: int, stop: int) -> None:
        before = compiled.empty(rows.shape[1], np.dtype(np.float64))
        _product_of_others(rows[start:stop], before, out[start:stop])

    compiled.split(part, len(rows), work=2 * rows.size)
    return out.reshape(array.shape)


@compiled.loop
def _product_of_others(rows: Any, before: Any, out: Any) -> None:
    length = rows.shape[1]
    for row in range(len(rows)):
        factors, others, total = rows[row], out[row], 1.0
        for at in range(length):
            before[at] = total
            total *= factors[at]
        total = 1.0
        for step in range(length):
            back = np.uint64(length - 1 - step)
            others[back] = before[back] * total
            total *= factors[back]
