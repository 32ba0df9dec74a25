"""A loop that runs while a test holds, and its gradient."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence

from opgrad._compile.graph import modes
from opgrad._compile.graph.ir import Body
from opgrad._compile.graph.staging import staged
from opgrad._compile.regions.calls import batched_body
from opgrad._compile.regions.cond import Cond
from opgrad._compile.regions.region import Region, RunBody, pieces, seeded_carries, with_carries
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor, zeros_like


class While(Region):
    """Both bodies take the carries and then the constants. The step gives the next carries."""

    name = "WhileLoop"

    def __init__(self, test: Body, step: Body) -> None:
        super().__init__([test, step], step.inputs, step.outputs)
        self.test, self.step, self.carries = test, step, len(step.outputs)

    def unrolled(self, args: Sequence[Tensor], run: RunBody = Body.__call__) -> list[Tensor]:
        return collections.deque(self.states(args, run), maxlen=1)[0]

    def states(self, args: Sequence[Tensor], run: RunBody) -> Iterator[list[Tensor]]:
        """The carries before each step, and at the end."""
        carries, constants = pieces(args, self.carries)
        yield carries
        while run(self.test, carries + constants)[0]:
            before, carries = carries, run(self.step, carries + constants)
            if run is not Body.__call__ and all(map(_is_same, before, carries)):
                raise RuntimeError("while_loop: it would never end, as its steps change nothing")
            yield carries

    def reached(self, positions: Iterable[int]) -> list[int]:
        return [n for n in with_carries(self.step, self.carries, positions) if n < self.carries]

    def pull_back(
        self, values: Mapping[int, Tensor], wanted: Sequence[int], seeds: dict[int, Tensor]
    ) -> Sequence[Tensor | None]:
        args = [values[n] for n in self.kept]
        carried = seeded_carries(self.step, self.reached(wanted), seeds)
        own = [n for n in wanted if n >= self.carries or n in carried]
        ends = [seeds[n] if n in seeds else zeros_like(args[n]) for n in carried]
        found = WhileGradient(self, own, carried).run([*args, *ends])
        return [found[own.index(n)] if n in own else None for n in wanted]

    def push_forward(self, args: Sequence[Tensor], tangents: dict[int, Tensor]) -> Sequence[Tensor]:
        carried, fixed = self.reached(tangents), [n for n in tangents if n >= self.carries]
        counts = self.carries, len(carried), len(args) - self.carries

        def test(*given: Tensor) -> list[Tensor]:
            carries, _, constants, _ = pieces(given, *counts)
            return self.test(carries + constants)

        def step(*given: Tensor) -> list[Tensor]:
            carries, moving, constants, still = pieces(given, *counts)
            changes = dict(zip(carried + fixed, moving + still, strict=True))
            results, pushed = modes.push_forward(self.step, carries + constants, changes, carried)
            return results + pushed

        starts = [tangents[n] if n in tangents else zeros_like(args[n]) for n in carried]
        operands = [
            *args[: self.carries],
            *starts,
            *args[self.carries :],
            *map(tangents.get, fixed),
        ]
        specs = [each._data for each in operands]  # type: ignore[union-attr]
        return While(staged(test, specs), staged(step, specs)).run(operands)[self.carries :]  # type: ignore[arg-type]

    def over_batch(
        self, args: Sequence[Tensor], batched: Sequence[bool], size: int
    ) -> list[Tensor]:
        """While any sample goes on, those that do take a step."""
        varying = {n for n, flag in enumerate(batched) if flag}
        while new := _outputs_reached(self.step, varying) - varying:
            varying |= new
        if _outputs_reached(self.test, varying):
            varying |= set(range(self.carries))
        flags = [n in varying for n in range(len(args))]
        operands = [
            roles.expand(x, (size, *x.shape)) if flag and not was else x
            for x, flag, was in zip(args, flags, batched, strict=True)
        ]
        if _outputs_reached(self.test, varying):
            specs = [each._data for each in operands]
            choice = Cond(self.step, Body(self.step.inputs, self.step.inputs[: self.carries]))

            def guarded(given: Sequence[Tensor]) -> list[Tensor]:
                return choice.run([*self.test(given), *given])

            test = staged(lambda *x: [modes.over_batch(self.test, x, flags, size)[0].any()], specs)
            step = staged(lambda *x: modes.over_batch(guarded, x, flags, size), specs)
        else:
            test = batched_body(self.test, flags, size, [False])
            step = batched_body(self.step, flags, size, flags)
        found = zip(While(test, step).run(operands), flags, strict=False)
        return [x if flag else roles.expand(x, (size, *x.shape)) for x, flag in found]


def _is_same(first: Tensor, second: Tensor) -> bool:
    return bool(first._data.tobytes() == second._data.tobytes())


def _outputs_reached(body: Body, positions: Iterable[int]) -> set[int]:
    reached = body.reached_from(body.inputs[n] for n in positions)
    return {n for n, each in enumerate(body.outputs) if each in reached}


class WhileGradient(Region):
    """From a loop's arguments and the cotangents of the `carried` ones, to the `wanted` gradients.

    No shape can hold the steps of such a loop, so this runs it again, keeps them to itself, and
    undoes them. Its own derivatives are gradients and tangents of other loops, by the symmetry of
    second derivatives.
    """

    name = "WhileLoopGradient"

    def __init__(self, loop: While, wanted: Sequence[int], carried: Sequence[int]) -> None:
        self.loop, self.wanted, self.carried = loop, [*wanted], [*carried]
        self.summed, inputs = [n for n in wanted if n >= loop.carries], loop.step.inputs

        def undo(*given: Tensor) -> list[Tensor]:
            args, ends, sums = pieces(given, len(inputs), len(self.carried))
            seeds = dict(zip(self.carried, ends, strict=True))
            found = modes.gradients(loop.step, args, self.carried + self.summed, seeds)
            starts, terms = pieces(found, len(self.carried))
            return [*starts, *map(roles.add, sums, terms)]

        # From a step's inputs, its results' cotangents and the sums so far, to the latter two.
        self.undo = staged(undo, [*inputs, *(inputs[n] for n in self.carried + self.summed)])
        args = [*inputs, *(inputs[n] for n in self.carried)]
        super().__init__([*loop.bodies, self.undo], args, [inputs[n] for n in wanted])

    @property
    def options(self) -> tuple[tuple[int, ...], ...]:
        return (*self.wanted,), (*self.carried,)

    def unrolled(self, args: Sequence[Tensor], run: RunBody = Body.__call__) -> list[Tensor]:
        given, state = pieces(args, len(self.loop.args))
        steps, constants = [*self.loop.states(given, run)][:-1], given[self.loop.carries :]
        state += [zeros_like(args[n]) for n in self.summed]
        for carries in reversed(steps):
            state = run(self.undo, carries + constants + state)
        return [state[(self.carried + self.summed).index(n)] for n in self.wanted]

    def reached(self, positions: Iterable[int]) -> list[int]:
        return [*range(len(self.results))]

    def _along(self, tangents: dict[int, Tensor]) -> modes.Function:
        """The function from the loop's arguments to its carries' tangents."""
        return lambda args: modes.push_forward(self.loop.run, args, tangents, self.carried)[1]

    def pull_back(
        self, values: Mapping[int, Tensor], wanted: Sequence[int], seeds: dict[int, Tensor]
    ) -> Sequence[Tensor | None]:
        args, ends = pieces([values[n] for n in self.kept], len(self.loop.args))
        along = self._along({self.wanted[n]: seed for n, seed in seeds.items()})
        own = [n for n in wanted if n < len(args)]
        pushed, grads = modes.pull_back(along, args, own, dict(enumerate(ends)))
        return [*grads, *(pushed[n - len(args)] for n in wanted[len(own) :])]

    def push_forward(self, args: Sequence[Tensor], tangents: dict[int, Tensor]) -> Sequence[Tensor]:
        (inputs, ends), terms = pieces(args, len(self.loop.args)), []
        if varied := {n: each for n, each in tangents.items() if n < len(inputs)}:
            seeds = dict(enumerate(ends))
            terms.append(modes.gradients(self._along(varied), inputs, self.wanted, seeds))
        if len(varied) < len(tangents):
            numbered = enumerate(ends, len(inputs))
            changes = [tangents[n] if n in tangents else zeros_like(x) for n, x in numbered]
            terms.append(self.run(inputs + changes))
        return terms[0] if len(terms) == 1 else [*map(roles.add, *terms)]

    def over_batch(
        self, args: Sequence[Tensor], batched: Sequence[bool], size: int
    ) -> list[Tensor]:
        """The gradient of the loop over the batch, in which each sample has its own arguments."""
        count = len(self.loop.args)
        flags = [flag or n >= count or n in self.wanted for n, flag in enumerate(batched)]
        inputs, ends = pieces(
            [
                roles.expand(x, (size, *x.shape)) if flag and not was else x
                for x, flag, was in zip(args, flags, batched, strict=True)
            ],
            count,
        )

        def loop(given: Sequence[Tensor]) -> list[Tensor]:
            return modes.over_batch(self.loop.run, given, flags[:count], size)

        return modes.gradients(
            loop, inputs, self.wanted, dict(zip(self.carried, ends, strict=True))
        )
