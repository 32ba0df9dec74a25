"""Differentiable operators, generated from YAML. The API follows PyTorch's."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

import opgrad_ops as _operators
from opgrad import _compat, _core
from opgrad._core import *  # noqa: F403

_DEFERRED = {
    "compile": "_compile.function",
    "cond": "_control_flow",
    "load_ops": "_loading",
    "scan": "_control_flow",
    "vmap": "func",
    "while_loop": "_control_flow",
}
__all__ = [*_core.__all__, *_operators.__all__, *_DEFERRED]
__version__ = _compat.Version("0.1.0")

sys.meta_path.append(_compat.Finder)

# Loaded on first use, to keep the import short.
_OPERATORS = frozenset(_operators.__all__)
_SUBMODULES = (
    "array_api",
    "autograd",
    "backends",
    "cuda",
    "distributed",
    "distributions",
    "fft",
    "func",
    "interop",
    "library",
    "linalg",
    "nn",
    "numpy",
    "ops",
    "optim",
    "optimize",
    "random",
    "signal",
    "sparse",
    "special",
    "testing",
    "utils",
)

if TYPE_CHECKING:
    from opgrad import array_api as array_api
    from opgrad import autograd as autograd
    from opgrad import backends as backends
    from opgrad import cuda as cuda
    from opgrad import distributed as distributed
    from opgrad import distributions as distributions
    from opgrad import fft as fft
    from opgrad import func as func
    from opgrad import interop as interop
    from opgrad import library as library
    from opgrad import linalg as linalg
    from opgrad import nn as nn
    from opgrad import numpy as numpy
    from opgrad import ops as ops
    from opgrad import optim as optim
    from opgrad import optimize as optimize
    from opgrad import random as random
    from opgrad import signal as signal
    from opgrad import sparse as sparse
    from opgrad import special as special
    from opgrad import testing as testing
    from opgrad import utils as utils
    from opgrad._compile.function import compile as compile
    from opgrad._control_flow import cond as cond
    from opgrad._control_flow import scan as scan
    from opgrad._control_flow import while_loop as while_loop
    from opgrad._loading import load_ops as load_ops
    from opgrad.func import vmap as vmap
    from opgrad_ops import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name in _OPERATORS:
            globals()[name] = getattr(_operators, name)
            return globals()[name]
        if name in _SUBMODULES:
            return importlib.import_module(f"opgrad.{name}")
        if name in _DEFERRED:
            return getattr(importlib.import_module(f"opgrad.{_DEFERRED[name]}"), name)
        return _compat.find(__name__, name)

    def __dir__() -> list[str]:
        return sorted({*__all__, *_SUBMODULES})
