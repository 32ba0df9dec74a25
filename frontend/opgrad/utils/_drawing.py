"""The recorded graph, in Graphviz's language."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

from opgrad_runtime.base.graph import Node
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import taped


class Drawing(str):
    """Graphviz text. A notebook shows it as a picture, if Graphviz's `dot` is installed."""

    __slots__ = ()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        bundle = {"text/plain": str(self), "text/vnd.graphviz": str(self)}
        if dot := shutil.which("dot"):
            bundle["image/svg+xml"] = subprocess.run(
                [dot, "-Tsvg"], input=self, capture_output=True, encoding="utf-8", check=True
            ).stdout
        return bundle


def draw_graph(
    outputs: Tensor | Iterable[Tensor],
    names: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] = (),
) -> Drawing:
    """The operators behind `outputs`. `names`, such as `named_parameters()`, labels tensors."""
    roots = [taped(each)._node for each in ([outputs] if isinstance(outputs, Tensor) else outputs)]
    if not any(roots):
        raise ValueError("draw_graph: nothing was recorded, as no output requires grad")
    labels = {taped(tensor)._node: name for name, tensor in dict(names).items()}
    numbers: dict[Node, int] = {}
    nodes: list[Node] = []

    def number(node: Node) -> int:
        if node not in numbers:
            numbers[node] = len(nodes)
            nodes.append(node)
        return numbers[node]

    ends = {number(root) for root in roots if root is not None}
    lines = ["digraph {", '  node [shape=box, style=filled, fontname="monospace", fontsize=10];']
    for own, node in enumerate(nodes):  # the list grows as edges are followed
        parts = [labels.get(node), node.name() if node.edges else None]
        if node.dtype is not None:  # a call with several results has no shape of its own
            parts.append(f"{node.dtype}{list(node.shape)}")
        label = "\\n".join(_escaped(part) for part in parts if part)
        colour = "palegreen" if own in ends else "white" if node.edges else "lightblue"
        lines.append(f'  n{own} [label="{label}", fillcolor={colour}];')
        lines += [f"  n{number(edge)} -> n{own};" for edge in node.edges if edge is not None]
    return Drawing("\n".join([*lines, "}", ""]))


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')
