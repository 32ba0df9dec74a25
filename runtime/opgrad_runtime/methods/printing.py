"""Tensors as text."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_runtime.base.backends import backend_of
from opgrad_runtime.base.dtypes import BOOL, INT64, complex_of
from opgrad_runtime.base.state import quiet, settings
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import current, layers

_Writer = Callable[[Any], str]


@dataclasses.dataclass
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=math.inf),
}
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print, starting from a `profile` ("default", "short" or "full") if given.

    A tensor of more than `threshold` elements shows only `edgeitems` at each end of a dimension.
    """
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be one of {', '.join(_PROFILES)}, not {profile!r}")
    given = {
        "precision": precision,
        "threshold": threshold,
        "edgeitems": edgeitems,
        "linewidth": linewidth,
    }
    given = {name: value for name, value in given.items() if value is not None}
    if negative := [name for name, value in given.items() if value and value < 0]:
        raise ValueError(f"{negative[0]} must not be negative")
    vars(_options).update(vars(_PROFILES[profile]) if profile else {}, **given, sci_mode=sci_mode)


def formatted(tensor: Tensor, spec: str) -> str:
    readable = not any(
        tensor.is_sparse or not hasattr(each._data, "item") for each in layers(tensor)
    )
    if readable and (not tensor.ndim or (spec and tensor.numel() == 1)):
        return format(tensor.item(), spec)
    if spec:
        raise TypeError(f"the format {spec!r} needs a tensor that holds one readable element")
    return str(tensor)


def text_of(tensor: Tensor) -> str:
    return quiet().run(_text, current(tensor), 0)


def _text(tensor: Tensor, indent: int) -> str:
    data, level, notes = tensor._data, tensor._tag.level, []
    opening = "tensor(" if level is None else f"{level.name}("
    indent += len(opening)
    if level is not None:
        body = _text(current(tensor._inner), indent)
        if tensor._inner._data.shape != data.shape:
            notes.append(f"size={data.shape}")
        if tensor._tangent is not None:
            notes.append(f"tangent={_text(current(tensor._tangent), indent + len('tangent='))}")
    else:
        body, notes = _contents(tensor, indent)
    if (node := tensor._node) is not None:
        notes.append(f"grad_fn=<{node.name()}>" if node.edges else "requires_grad=True")
    text, fresh_line = opening + body, level is None and tensor.is_sparse
    for note in notes:
        used = len(text) - text.rfind("\n") + 1
        wraps = fresh_line or "\n" in note or used + len(note) + 2 > _options.linewidth
        text += f",\n{' ' * indent}{note}" if wraps else f", {note}"
        fresh_line = False
    return text + ")"


def _contents(tensor: Tensor, indent: int) -> tuple[str, list[str]]:
    data, home = tensor._data, backend_of(tensor._data)
    notes = [] if tensor.is_cpu else [f"device={str(tensor.device)!r}"]
    implied = [settings.default_float]
    if tensor.is_sparse:
        parts = [
            f"{name}=tensor({_elements(getattr(data, name), indent + len(name) + 8)})"
            for name in ("indices", "values")
        ]
        body = f",\n{' ' * indent}".join(parts)
        notes += [f"size={data.shape}", f"nnz={len(data.values)}"]
    elif home.xp is None or not data.size:
        body = "..." if home.xp is None else "[]"
        if home.xp is None or data.ndim != 1:
            notes.append(f"size={data.shape}")
    else:
        body = _elements(home.to_host(data), indent)
    if data.size and not tensor.is_meta:
        implied += [INT64, BOOL, complex_of(settings.default_float)]
    if data.dtype not in implied:
        notes.append(f"dtype={tensor.dtype}")
    if tensor.is_sparse:
        notes.append(f"layout={tensor.layout}")
    return body, notes


def _elements(array: np.ndarray[Any, Any], indent: int) -> str:
    if not array.size:
        return "[]"
    edge = _options.edgeitems
    cut = [array.size > _options.threshold and length > 2 * edge for length in array.shape]
    if any(cut):
        kept = [
            np.r_[:edge, length - edge : length] if is_cut else np.arange(length)
            for length, is_cut in zip(array.shape, cut, strict=True)
        ]
        array = array[np.ix_(*kept)]
    write, width = _writer(array)

    def nested(rows: Any, dim: int) -> str:
        if dim == array.ndim:
            return write(rows)
        items, margin = [nested(row, dim + 1) for row in rows], " " * (indent + dim + 1)
        if cut[dim]:
            items.insert(edge, " ..." if dim == array.ndim - 1 else "...")
        if dim == array.ndim - 1:
            count = max(1, (_options.linewidth - indent - dim) // (width + 2))
            items = [", ".join(items[at : at + count]) for at in range(0, len(items), count)]
        return "[" + ("," + "\n" * max(1, array.ndim - dim - 1) + margin).join(items) + "]"

    return nested(array.tolist(), 0)


def _writer(array: np.ndarray[Any, Any]) -> tuple[_Writer, int]:
    """One notation and one width for all the elements shown."""
    if array.dtype.kind == "c":
        (real, left), (imag, right) = _writer(array.real), _writer(array.imag)

        def write_complex(value: complex) -> str:
            part = imag(value.imag).lstrip()
            return f"{real(value.real)}{'' if part[0] == '-' else '+'}{part}j"

        return write_complex, left + right + 1
    spec, telling = "", array.ravel()
    if array.dtype.kind == "f":
        telling = telling[np.isfinite(telling) & (telling != 0)].astype(np.float64)
        whole = bool((telling == np.ceil(telling)).all())
        scientific = _options.sci_mode
        if scientific is None and telling.size:
            least, most = abs(telling).min(), abs(telling).max()
            scientific = most / least > 1000 or most > 1e8 or least < 1e-4
        digits = _options.precision
        spec = f".{digits}e" if scientific else "#.0f" if whole else f".{digits}f"
    width = max((len(format(value, spec)) for value in telling.tolist()), default=1)
    return lambda value: format(value, spec).rjust(width), width
