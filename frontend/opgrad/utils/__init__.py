"""Tools for training."""

from opgrad.utils import checkpoint, data, dlpack
from opgrad.utils._drawing import draw_graph

__all__ = ["checkpoint", "data", "dlpack", "draw_graph"]
