"""The classes whose instances can be guarded, by how their state is read."""

from __future__ import annotations

import functools
import operator
import re
import threading
import types
from collections import OrderedDict, defaultdict, deque
from typing import Any

import numpy as np

from opgrad._compile.capture import trust
from opgrad_modules.module import Module
from opgrad_runtime.tensor.tensor import Tensor

CACHE = type(functools.cache(len))
NUMPY_FUNCTION = type(np.sum)
MAPPINGS = (OrderedDict, dict, types.MappingProxyType)
SEQUENCES = (list, tuple, deque, set, frozenset, bytearray)
VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
SCALARS = (int, float, complex, str, bytes)
# The classes written in C whose state can be read, with the attributes that give it.
FIELDS: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((object, types.SimpleNamespace, threading.local), ()),
    **dict.fromkeys((*MAPPINGS, *SEQUENCES, *VIEWS, *SCALARS), ()),
    defaultdict: ("default_factory",),
    deque: ("maxlen",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    types.MethodType: ("__func__", "__self__"),
}
STATELESS = (
    *(object, np.ufunc, re.Pattern, operator.itemgetter, types.GenericAlias, types.UnionType),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.CodeType),
    *(type(threading.Lock()), type(threading.RLock())),
    type(vars(functools._CacheInfo)["hits"]),  # the field of a named tuple
)
UNBOUND = (
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
)
_WITHOUT_ATTRIBUTES = ("builtins", "abc", "typing", "collections.abc", "opgrad._compile")


def attributes_of(tensor: Tensor) -> dict[str, Any]:
    """The attributes that the program has added to an object."""
    return {key: each for key, each in vars(tensor).items() if not hasattr(Tensor, key)}


def reads_attributes(kind: type) -> bool:
    """Whether a class has methods that are not watched, and that may read any attribute."""
    is_stateless = kind.__module__ in _WITHOUT_ATTRIBUTES or kind in Module.__mro__
    return trust.is_trusted(kind.__module__) and not is_stateless
