"""Saved values: whether they are still good, and how they turn back into tensors."""

from __future__ import annotations

from typing import Any

from opgrad_runtime.base.backends import PAYLOADS
from opgrad_runtime.base.graph import Node
from opgrad_runtime.base.memory import written_since
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.tensor.unwrapping import bottom, layers


class Tape:
    """How a backward pass reads saved values. This base class serves nodes outside all levels."""

    def __init__(self, create_graph: bool) -> None:
        self.create_graph = create_graph
        # Whether gradients may travel as bare arrays, because nothing differentiates them.
        self.bare = not create_graph

    def restore(self, saved: Any, node: Node | None) -> Tensor:
        """The tensor for a saved value whose history was `node`."""
        return wrap(saved, node if self.create_graph else None)


def check_saved(node: Node) -> None:
    if node.saved is None:
        problem = (
            "released its saved values in an earlier backward pass; "
            "give that pass retain_graph=True to go through the graph again"
        )
    elif (value := overwritten(node)) is not None:
        value = value._data if isinstance(value, Tensor) else value
        problem = (
            f"needs a {value.dtype} tensor of shape {tuple(value.shape)} "
            "that has since been modified by an inplace operation; write to a clone"
        )
    else:
        return
    raise node.rule.locate(RuntimeError(f"{node.rule.name} {problem}")) from None


def overwritten(node: Node) -> Any:
    """A saved value that has been written to since `node` was made, or None."""
    for entry in node.saved:
        for value in entry if type(entry) is list else (entry,):
            payload = value
            if isinstance(value, Tensor):  # a level's nodes save tensors, not arrays
                if any(layer._redefined < node.order for layer in layers(value)):
                    return value
                payload = bottom(value)._data
            if type(payload) in PAYLOADS and written_since(payload, node.order):
                return value
    return None
