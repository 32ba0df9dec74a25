"""What a call depends on besides its arguments."""

from __future__ import annotations

import contextvars
import functools
import itertools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.base.dtypes import FLOAT32, ArrayDType
from opgrad_runtime.base.interrupts import Setting

if TYPE_CHECKING:
    from opgrad_runtime.autograd.prepared import Scope
    from opgrad_runtime.base.backends import Device
    from opgrad_runtime.base.tracing import Tracer
    from opgrad_runtime.tensor.journal import Journal
    from opgrad_runtime.transforms.level import Level


class ThreadState(threading.local):
    recording = True
    default_device: Device | None = None  # of the factories; None is the CPU
    outer_devices: tuple[Device | None, ...] = ()  # the defaults outside each `with device(...)`
    # Levels that see random operators even when no argument is theirs.
    observers: tuple[Level, ...] = ()
    checkpointed: bool = False  # inside a checkpoint, whose second run must record the same nodes
    journals: tuple[Journal, ...] = ()  # of the checkpoints that are in their first run
    borrowed: Journal | None = None  # of the checkpoint in its second run, whose writes get undone
    tracer: Tracer | None = None
    scope: Scope | None = None  # of the running call or formula whose operator has `prepare`
    staging: Any = None  # the level that writes down a body of `compile`, and sees every operator
    # What to call, in order, once the running `backward()` has filled every `grad`.
    finishers: dict[Callable[[], None], None] | None = None
    # Inside a derivative formula this replaces the default float, so that `mask * 0.1`
    # has the precision of the operator and not of the program.
    formula_float: ArrayDType | None = None


class Settings:
    default_float: ArrayDType = FLOAT32


state = ThreadState()
settings = Settings()

# One clock orders nodes, writes and levels. It counts down, so sorting puts the newest first.
clock = itertools.count(-1, -1)
tick = clock.__next__

# `quiet().run(kernel, ...)` silences NumPy's floating-point warnings at a tenth of the cost of
# `np.errstate`. It copies the context because one cannot be entered twice.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")
quiet = _QUIET.copy
# The same setting, for code whose callbacks must see the caller's other context variables.
[(ERROR_STATE, IGNORE_ERRORS)] = _QUIET.items()


def default_float() -> ArrayDType:
    inside = state.formula_float
    return settings.default_float if inside is None else inside


def observed_by(observers: tuple[Level, ...]) -> Setting:
    return Setting(state, "observers", observers)


# `with GradMode(enabled):` turns this thread's recording on or off for a block.
GradMode = functools.partial(Setting, state, "recording")
