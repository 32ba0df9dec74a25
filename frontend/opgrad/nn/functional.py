"""Layers and losses as functions."""

from opgrad import _compat
from opgrad.nn._attention import multi_head_attention_forward
from opgrad_ops.nn import functional as _operators
from opgrad_ops.nn.functional import *  # noqa: F403

__all__ = ["multi_head_attention_forward"]
__all__ += _operators.__all__


__getattr__ = _compat.getattr_of(__name__)
