"""Checks of what an operator returns: its reference, its memory layouts, `vmap` and `meta`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

import opgrad
from opgrad.func import vmap
from opgrad.testing._arrays import Array, is_inexact, is_sparse, to_array
from opgrad.testing._calls import Call, Fault, described, flatten, is_out_of_domain
from opgrad.testing._layouts import needs_contiguous, strided
from opgrad_codegen.calling.shapes import DYNAMIC
from opgrad_runtime.tensor.tensor import Tensor

# Which of two draws each row of a batch holds. Its length is unlike any usual dimension.
_ROWS = (0, 1, 1, 0, 1, 0, 0)
_NEEDS_VALUES = re.compile(
    "depends on values|no (dense )?elements to read|no kernel for the Meta backend"
)
_UNBATCHABLE = re.compile("shape differs between samples|cannot batch a sparse tensor")


def check_reference(call: Call, is_main: bool) -> bool:
    """Whether it was compared. A reference need only serve a sample's main dtype."""
    code, reference = call.record.declaration.reference, call.record.reference
    if code is None or reference is None or (call.dtype is opgrad.bool and not is_main):
        return False
    given = [each.array for each in call.inputs]
    attempts = [given]
    if not is_main and any(map(is_inexact, call.values)):
        # NumPy has its own ideas of precision, and of what integers promote to.
        wide = np.result_type(call.dtype.dtype, np.float64)
        attempts.append([a.astype(wide) if a.dtype == call.dtype.dtype else a for a in given])
    causes = []
    for inputs in attempts:
        try:
            expected = computed_by(reference, call, inputs)
        except Exception as error:
            if is_main and not (call.sample.tentative or call.change.label):
                raise Fault(code.origin, f"the reference raises {described(error)}") from error
            continue
        if not is_main and not all(np.isfinite(to_array(each)).all() for each in expected):
            continue  # integers land on the edges of a domain, where conventions differ
        causes.append(call.mismatch(call.outputs, expected))
        if causes[-1] is None:
            return True
    if causes:
        cause = f"the value differs from the reference at {code.origin}: {causes[-1]}"
        raise Fault(call.record.implementation, cause)
    return False


def computed_by(function: Callable[..., Any], call: Call, inputs: list[Array]) -> list[Any]:
    """The processed outputs of a function of arrays that stands for the operator."""
    record, declaration = call.record, call.record.declaration
    lifted = declaration.family in ("reduction", "along") and not inputs[0].ndim
    copies = [np.atleast_1d(each.copy()) if lifted else each.copy() for each in inputs]
    arguments = call.bound(*call.arguments(dict(enumerate(copies))))
    for each in declaration.schema.tensors:
        if isinstance(arguments[each.name], int | float | complex):
            arguments[each.name] = np.asarray(arguments[each.name])
    if declaration.family == "reduction" and arguments.get("dim") == ():
        arguments["dim"] = None
    result = function(**arguments)

    def converted(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(converted, value))
        if lifted and np.shape(value) == (1,):
            value = value[0]
        return call.tensor(value) if record.process and value is not None else value

    return call.processed(converted(result), *call.arguments({}))


def check_inputs_kept(call: Call) -> None:
    tensors = {i: each.tensor.clone() for i, each in enumerate(call.inputs)}
    call.run(tensors)
    for each, tensor in zip(call.inputs, tensors.values(), strict=True):
        # A write by an in-place operator, as to running statistics, shows in the version.
        if to_array(tensor).tobytes() != each.array.tobytes() and not tensor._version:
            raise Fault(call.record.implementation, f"the kernel writes to `{each.argument}`")


def check_strided(call: Call) -> None:
    """Inputs whose elements lie apart change nothing."""
    if call.record.declaration.reads_layout:
        return
    replaced = {
        i: strided(call.tensor(each.array))
        for i, each in enumerate(call.inputs)
        if not is_sparse(each.tensor)
    }
    try:
        outputs = call.run(replaced)
    except RuntimeError as error:
        if needs_contiguous(error):
            return
        raise
    if (cause := call.mismatch(outputs, call.outputs)) and not call.is_random:
        raise Fault(call.record.implementation, f"non-contiguous input changes the value: {cause}")


def check_meta(call: Call) -> bool | None:
    """Whether shapes can be inferred without values, or None if the question does not arise."""
    placed = {"device": "meta"} if not call.inputs and call.can_take("device") else {}
    if not (call.inputs or placed) or call.has_sparse:
        return None
    hollow = {i: each.tensor.to("meta") for i, each in enumerate(call.inputs)}
    try:
        args, kwargs = call.arguments(hollow)
        inferred = flatten(call.record.function(*args, **kwargs, **placed))
    except NotImplementedError as error:
        if _NEEDS_VALUES.search(str(error)):
            return False
        raise
    args, kwargs = call.arguments({})
    real = flatten(call.record.function(*args, **kwargs))
    if any(map(is_sparse, real)):
        return None
    found, due = (
        [f"{each.dtype.name}{tuple(each.shape)}" for each in outputs if isinstance(each, Tensor)]
        for outputs in (inferred, real)
    )
    if found != due:
        declaration = call.record.declaration
        origin = declaration.shape.origin if declaration.shape else declaration.origin
        raise Fault(origin, f"on `meta` it gives {', '.join(found)}, and else {', '.join(due)}")
    return True


def check_vmap(call: Call) -> bool | None:
    """Batch each input alone and all together. Returns whether the operator allows it."""
    if not call.inputs or not call.outputs or call.has_sparse:
        return None
    if not all(isinstance(each, Tensor) for each in call.outputs):
        return None
    other = call.redrawn(call.draw + 100)
    if [each.array.shape for each in other.inputs] != [each.array.shape for each in call.inputs]:
        other = call
    free = tuple(i for i, each in enumerate(call.inputs) if not each.constant)
    choices = dict.fromkeys([*((i,) for i in free[:4]), free])
    return any(_batched(call, other, chosen) for chosen in choices if chosen)


def _batched(call: Call, other: Call, chosen: tuple[int, ...]) -> bool:
    declaration = call.record.declaration
    try:
        rows = [call.outputs, call.run({i: other.inputs[i].tensor.clone() for i in chosen})]
    except Exception as error:
        if not is_out_of_domain(error):
            raise
        # The two draws do not go together.
        other, rows = call, [call.outputs] * 2
    if [each.shape for each in rows[0]] != [each.shape for each in rows[1]]:
        return False
    batches = [
        call.tensor(np.stack([(call, other)[row].inputs[i].array for row in _ROWS])) for i in chosen
    ]
    expected = [
        np.stack([to_array(pair[row]) for row in _ROWS]) for pair in zip(*rows, strict=True)
    ]

    def sample(*inputs: Tensor) -> tuple[Any, ...]:
        return tuple(call.run(dict(zip(chosen, inputs, strict=True))))

    origin = declaration.batch.origin if declaration.batch else call.record.implementation
    over = f"vmap over {', '.join(f'`{call.inputs[i].argument}`' for i in chosen)}"
    try:
        try:
            outputs = list(vmap(sample)(*batches))
        except RuntimeError as error:
            if "randomness" not in str(error):
                raise
            outputs = list(vmap(sample, randomness="different")(*batches))
            # Other numbers are drawn than in a loop, so only the shapes can be compared.
            outputs = [opgrad.zeros_like(each) for each in outputs]
            expected = [np.zeros_like(each) for each in expected]
    except Exception as error:
        is_exact = not all(is_inexact(call.inputs[i].array) for i in chosen)
        may_read = is_exact or declaration.shape == DYNAMIC
        if _UNBATCHABLE.search(str(error)) or (may_read and "cannot read or branch" in str(error)):
            return False
        raise Fault(origin, f"{over} raises {described(error)}") from error
    cause = call.mismatch(outputs, expected)
    if cause is None and [each.dtype for each in outputs] != [each.dtype for each in rows[0]]:
        cause = f"dtypes {[each.dtype.name for each in outputs]}"
    if cause:
        raise Fault(origin, f"{over} differs from a loop: {cause}")
    return True


def check_device(call: Call) -> None:
    """Results stay on the device, unless the call is there to move them."""
    on_device = "device" in call.kwargs or any(each.tensor.is_cuda for each in call.inputs)
    named = [arg for arg in (*call.args, *call.kwargs.values()) if isinstance(arg, str)]
    if on_device and "cpu" not in (*named, call.record.declaration.name.rpartition(".")[2]):
        for each in call.outputs:
            if isinstance(each, Tensor) and each.device.type == "cpu" != call.device:
                raise Fault(call.record.implementation, f"a result is on cpu, not on {call.device}")
