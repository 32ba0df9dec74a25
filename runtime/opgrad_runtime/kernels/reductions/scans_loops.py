"""Compiled loops for running totals, products and extremes. Totals are kept in double precision."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import copies, fast
from opgrad_runtime.kernels.shape.shapes import around

_LANES = 16  # products that run side by side


def _blocks(array: Any, dim: int) -> Any:
    """The array as row-major (outer, length, inner)."""
    return around(copies.contiguous(array), dim)


def accumulate(array: Any, dim: int, multiply: bool, reverse: bool) -> Any:
    blocks = _blocks(array, dim)
    out = fast.empty(blocks.shape, array.dtype)
    outer, _, inner = blocks.shape
    along = _along_rows if inner == 1 else _down_columns
    fast.split(along, outer * inner, blocks, multiply, reverse, out, work=2 * array.size)
    return out.reshape(array.shape)


@fast.loop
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
            at = length - 1 - step if reverse else step
            if multiply:
                total, other = total * terms[at, 0], other * others[at, 0]
            else:
                total, other = total + terms[at, 0], other + others[at, 0]
            written[at, 0], beside[at, 0] = total, other


@fast.loop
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


def running_extreme(array: Any, dim: int, largest: bool) -> tuple[Any, Any]:
    blocks = _blocks(array, dim)
    found = fast.empty(blocks.shape, array.dtype), fast.empty(blocks.shape, np.int64)
    (outer, _, inner), sign = blocks.shape, array.dtype.type(1 if largest else -1)
    along = _extremes_along_rows if inner == 1 else _extremes_down_columns
    fast.split(along, outer * inner, blocks, sign, *found, work=2 * array.size)
    return found[0].reshape(array.shape), found[1].reshape(array.shape)


def _beats(value: Any, best: Any, sign: Any) -> Any:
    return (sign * value >= sign * best) | (value != value)


@fast.loop
def _extremes_along_rows(
    start: int, stop: int, blocks: Any, sign: Any, extremes: Any, places: Any
) -> None:
    length = blocks.shape[1]
    for row in range(start, stop):
        values, bests, found = blocks[row].reshape(-1), extremes[row], places[row]
        at = 0
        while at < length:  # a stretch at a time, in which no step waits for the one before
            best, place = values[at], at
            while True:
                bests[at, 0], found[at, 0] = best, place
                at += 1
                if at == length or _beats(values[at], best, sign):
                    break


@fast.loop
def _extremes_down_columns(
    start: int, stop: int, blocks: Any, sign: Any, extremes: Any, places: Any
) -> None:
    length, inner = blocks.shape[1:]
    for block in range(start // inner, (stop - 1) // inner + 1):
        first, last = max(start - block * inner, 0), min(stop - block * inner, inner)
        values, bests, found = blocks[block], extremes[block], places[block]
        for j in range(first, last):
            bests[0, j], found[0, j] = values[0, j], 0
        for at in range(1, length):
            for j in range(first, last):
                wins = _beats(values[at, j], bests[at - 1, j], sign)
                bests[at, j] = values[at, j] if wins else bests[at - 1, j]
                found[at, j] = at if wins else found[at - 1, j]


def row_products(rows: Any) -> Any:
    """For a row-major float32 matrix."""
    out = np.empty(len(rows), rows.dtype)
    fast.split(_row_products, len(rows), rows, out, work=rows.size)
    return out


@fast.loop
def _row_products(start: int, stop: int, rows: Any, out: Any) -> None:
    partial = np.empty(_LANES)
    for row in range(start, stop):
        factors = rows[row]
        total = _product_in_any_order(factors, partial)
        if not 0 < abs(total) < np.inf:  # one lane may have overflowed as another vanished
            total = 1.0
            for factor in factors:
                total *= factor
        out[row] = total


def _product_in_any_order(factors: Any, partial: Any) -> Any:
    whole, total = len(factors) // _LANES * _LANES, 1.0
    partial.fill(1)
    for first in range(0, whole, _LANES):
        for lane in range(_LANES):
            partial[lane] *= factors[first + lane]
    for factor in factors[whole:]:
        total *= factor
    for factor in partial:
        total *= factor
    return total


def product_of_others(array: Any) -> Any:
    rows = copies.contiguous(array).reshape(-1, array.shape[-1])
    out = fast.empty(rows.shape, rows.dtype)
    fast.split(_product_of_others, len(rows), rows, out, work=2 * rows.size)
    return out.reshape(array.shape)


@fast.loop
def _product_of_others(start: int, stop: int, rows: Any, out: Any) -> None:
    length = rows.shape[1]
    before = np.empty(length)
    for row in range(start, stop):
        factors, others, total = rows[row], out[row], 1.0
        for at in range(length):
            before[at] = total
            total *= factors[at]
        total = 1.0
        for step in range(length):
            back = length - 1 - step
            others[back] = before[back] * total
            total *= factors[back]
