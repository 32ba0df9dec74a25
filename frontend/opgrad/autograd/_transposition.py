"""Forward mode for a custom call that has only a backward pass."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from opgrad_runtime.autograd.custom import CustomCall
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.creation import tensor
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import bottom, elements
from opgrad_runtime.transforms.gradient import GradLevel

_Pairs = Sequence[tuple[Tensor, Tensor]]


def transposed(
    call: CustomCall, values: Sequence[Tensor], tangents: Sequence[Tensor | None], visible: int
) -> list[Tensor | None]:
    """The tangents of the first `visible` results.

    If `backward` is a linear map, pulling the tangents back through it pushes them forward. That
    holds only if `<backward(s), t> = <s, pushed>`, which is checked for one irregular `s`.
    """
    results = values[len(tangents) :]
    live = [position for position in range(visible) if position not in call.constant]
    seeds = [_irregular(results[position]) for position in live]
    with GradLevel() as level:
        watched = {position: level.watch(seed) for position, seed in zip(live, seeds, strict=True)}
        leaves = [each._node for each in watched.values()]
        grads = call.backward(
            dict(enumerate(values)),
            [watched.get(position) for position in range(len(results))],
            [each is not None for each in tangents],
        )
        pairs = [
            (g, t) for g, t in zip(grads, tangents, strict=True) if g is not None and t is not None
        ]
        roots = [level.node_of(grad) for grad, _ in pairs]
        pairs = [(level.lower(grad), tangent) for grad, tangent in pairs]
    pushed = level.pull_back(roots, [tangent for _, tangent in pairs], leaves, retain_graph=False)
    mirrored = [(seed, each) for seed, each in zip(seeds, pushed, strict=True) if each is not None]
    if not _agree(pairs, mirrored):
        raise NotImplementedError(
            f"{call.name} needs a jvp: it cannot be derived from a backward that is not linear in "
            "the gradient, or that detaches it"
        )
    by_position = dict(zip(live, pushed, strict=True))
    return [by_position.get(position) for position in range(visible)]


def _irregular(like: Tensor) -> Tensor:
    steps = np.arange(like.numel()).reshape(like.shape)
    seed = (2 + np.sin(1 + steps)) * np.where(steps % 3 == 2, 1, -1)  # signs that do not cancel
    return tensor(seed + 1j * np.cos(steps) if like.is_complex() else seed, like.dtype, like.device)


def _agree(left: _Pairs, right: _Pairs) -> bool:
    everything = [*left, *right]
    if not everything or everything[0][0].device.type == "meta":
        return True
    precision = max(float(np.finfo(each._data.dtype).eps) for each, _ in everything)
    with GradMode(False):
        terms = [(a.conj() * b).real for a, b in everything]
        gap = sum(term.sum() * (1 if i < len(left) else -1) for i, term in enumerate(terms))
        scale = sum(term.abs().sum() for term in terms)
        # Where backward cancels to nothing, only its rounding errors are left to compare.
        noise = sum(tangent.abs().sum() for _, tangent in left)
        excessive = abs(gap) > scale * precision**0.5 + noise * (64 * precision)
    assert isinstance(excessive, Tensor)
    return not elements(bottom(excessive)).any()  # for every sample of a batch
