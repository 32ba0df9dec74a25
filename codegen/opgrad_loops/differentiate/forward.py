"""Forward mode. Its result is an ordinary program, so it can be applied again."""

from __future__ import annotations

from collections.abc import Sequence

from opgrad_loops.differentiate.activity import Activity
from opgrad_loops.differentiate.partials import partials
from opgrad_loops.differentiate.twins import Twins
from opgrad_loops.form.builder import Builder
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.program import Apply, Load, Program, Statement, Store, copied
from opgrad_loops.passes.prune import prune


def forward(program: Program, varied: Sequence[int], formulas: Formulas) -> Program:
    """It also takes a tangent for the inputs at these positions, and gives the outputs' tangents.

    The outputs must be floats.
    """
    program, inputs = copied(program), [program.inputs[position] for position in varied]
    activity = Activity(program, inputs)
    for output in program.outputs:
        activity.add(output)
    tangents = Twins(activity.__contains__, "d_", zeroed=False)

    def rule(statement: Statement) -> list[Statement]:
        builder = Builder()
        match statement:
            case Apply(args, [result]) if result in activity:
                pairs = zip(partials(builder, statement, formulas), args, strict=True)
                first, *rest = [times(builder, tangents[x]) for times, x in pairs if x in activity]
                tangents[result] = builder.total("add", first, rest)
            case Load([buffer, position], [result]) if result in activity:
                builder.emit(Load([tangents[buffer], position], [tangents.make(result)]))
            case Store([buffer, position, value], adds=adds) if buffer in activity:
                if value in activity or not adds:
                    builder.store(tangents[buffer], position, tangents[value], adds=adds)
        return builder.block.statements

    program.inputs += map(tangents.make, inputs)
    program.outputs = [*map(tangents.make, program.outputs)]
    tangents.extend(program.body, rule)
    return prune(program)
