"""Tools for training."""

from opgrad import _compat
from opgrad.utils import checkpoint, data, dlpack
from opgrad.utils._drawing import draw_graph

__all__ = ["checkpoint", "data", "dlpack", "draw_graph"]

__getattr__ = _compat.getattr_of(__name__)
