"""Nodes that remember the line that made them, to report it if their backward step fails."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opgrad_runtime.base.backends import Spec
from opgrad_runtime.base.graph import Edges, Node, Rule
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import bottom, elements

if TYPE_CHECKING:
    from opgrad_runtime.autograd.tape import Tape

_OWN_PACKAGES = ("opgrad", "opgrad_ops", "opgrad_modules", "opgrad_runtime")


class Mode:
    """The setting, for all threads."""

    enabled = False
    check_nan = True


mode = Mode()


def watched(rule: Rule) -> Rule:
    """The rule for a node that is being made: `rule` itself unless anomalies are sought."""
    if not mode.enabled:
        return rule
    import traceback  # kept out of opgrad's own import

    frames = [
        (frame, line)
        for frame, line in traceback.walk_stack(sys._getframe())
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _OWN_PACKAGES
    ]
    stack = traceback.StackSummary.extract(reversed(frames), lookup_lines=False)
    check_nan = mode.check_nan

    def origin() -> str:
        return f"{rule.name} comes from this forward call:\n{''.join(stack.format()).rstrip()}"

    def on_tensors(node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        grads = rule.on_tensors(node, grad, edges, tape)
        for position, (edge, each) in enumerate(zip(edges, grads, strict=True)):
            if check_nan and edge is not None and isinstance(each, Tensor) and _has_nan(each):
                raise _Anomaly(
                    f"Function '{rule.name}' returned nan values in its gradient {position}. "
                    + origin()
                )
        return grads

    def locate(error: Exception) -> Exception:
        error.add_note(origin())
        return error

    def blame(error: Exception) -> Exception:
        return RuntimeError(*error.args) if type(error) is _Anomaly else locate(rule.blame(error))

    return rule.variant(on_tensors=on_tensors, on_arrays=None, blame=blame, locate=locate)


class _Anomaly(Exception):
    """An error whose message already names the forward line."""


def _has_nan(tensor: Tensor) -> bool:
    lowest = bottom(tensor)
    if type(lowest._data) is Spec:
        return False
    values = lowest._data.values if lowest.is_sparse else elements(lowest)
    return bool((values != values).any())
