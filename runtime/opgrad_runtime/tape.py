"""How saved values turn back into tensors for a backward formula."""

from __future__ import annotations

from typing import Any

from opgrad_runtime.graph import Node
from opgrad_runtime.tensor import Tensor, wrap


class Tape:
    """The graph outside all levels, whose nodes save payloads, as one backward pass sees it."""

    def __init__(self, create_graph: bool) -> None:
        self.create_graph = create_graph
        # Whether gradients may travel as bare arrays, because nothing differentiates them.
        self.bare = not create_graph

    def restore(self, saved: Any, node: Node | None) -> Tensor:
        """The tensor for a saved value whose history was `node`."""
        return wrap(saved, node if self.create_graph else None)
