"""Staging the user's functions, which stand for many calls only if they depend on nothing else."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from opgrad._compile.capture.reach import Reach
from opgrad._compile.capture.watcher import Watcher
from opgrad._compile.graph.ir import Body
from opgrad._compile.graph.staging import Stager, Unstageable, staged, unwatched
from opgrad_runtime.base.state import state
from opgrad_runtime.tensor.tensor import Tensor


class _BodyWatcher(Watcher):
    """It stops the function before a line with an effect, so that it can be run again for real."""

    def give_up(self, reason: str) -> None:
        raise Unstageable(reason)


def stage(
    name: str, own: Any, function: Callable[..., Iterable[Tensor]], specs: Sequence[Any]
) -> tuple[Body, list[Tensor]]:
    """The body of `function`, which calls the user's `own`, and the tensors that it captures.

    Raises `Unstageable` for its own errors too, which a real run raises again if they are real.
    """
    reach = Reach(own, (), {}, [])
    watcher = _BodyWatcher(reach)
    watcher.joins = state.tracer is not None
    stager, failure = Stager(meet=watcher.meet), None
    stager.keeps_checks = True
    try:
        body = watcher.run(lambda: stager.stage(function, specs))
    except (Unstageable, Exception) as error:
        failure = error
    with unwatched():
        is_unchanged = reach.close()
    if not is_unchanged:
        raise RuntimeError(
            f"{name}: its function changes Python state, but under compile or vmap it is traced "
            "only once; return what changes instead"
        )
    if failure is not None:
        raise Unstageable(str(failure))
    return body, stager.captured


def sharing(parts: Sequence[tuple[Body, list[Tensor]]]) -> tuple[list[Body], list[Tensor]]:
    """The bodies, changed to take all that any of them captures."""
    captured = list({id(each): each for _, own in parts for each in own}.values())
    positions, bodies = {id(each): n for n, each in enumerate(captured)}, []
    for body, own in parts:
        count = len(body.inputs) - len(own)
        chosen = [*range(count), *(count + positions[id(each)] for each in own)]
        specs = [*body.inputs[:count], *(each._data for each in captured)]
        bodies.append(staged(lambda *x, b=body, c=chosen: b([x[n] for n in c]), specs))
    return bodies, captured
