"""The ways in which the fast path calls a kernel, by the size and shape of the result."""

from __future__ import annotations

from collections.abc import Sequence

from opgrad_codegen.calling.shapes import ShapePlan
from opgrad_codegen.parse.model import Declaration
from opgrad_codegen.resolve.access import payload_of
from opgrad_codegen.resolve.direct_calls import direct_call, kernel_or_ufunc
from opgrad_codegen.resolve.syntax import tuple_of
from opgrad_codegen.resolve.translate import Context

_LEAST_WEIGHT = 4  # below it, a loop gains too little on a small array to be worth the test


def _quietly(*parts: str) -> str:
    return f"_quiet().run({', '.join(parts)})"


class KernelCalls:
    def __init__(
        self,
        context: Context,
        declaration: Declaration,
        shape: ShapePlan,
        passes_saved: Sequence[tuple[int, int]],
    ) -> None:
        """`passes_saved` is by each of the operator's fused loops, in float32 and float64."""
        self._weights = [max([1, *(each[n] for each in passes_saved)]) for n in (0, 1)]
        self.declaration, self.schema, self.shape = declaration, declaration.schema, shape
        self.stem, self.is_builtin = context.table.stem(declaration), not context.table.uses
        self.direct = direct = direct_call(context, declaration)
        self._kernel = kernel_or_ufunc(context, declaration)
        self.is_ufunc = direct is not None and direct.is_ufunc
        self._broadcasts = shape.has_leading and not self.is_ufunc  # ufuncs do so themselves
        is_pointwise = declaration.family == "pointwise"
        self.is_pointwise_ufunc = self.is_ufunc and is_pointwise and declaration.shape is None
        # Whether threads may each give the kernel a part of the elements.
        self.is_separable = self.is_builtin and is_pointwise and declaration.shape is None
        # A ufunc's result is new and has the broadcast shape. So is that of a built-in product.
        self.gives_fresh = (self.is_ufunc and (is_pointwise or shape.has_leading)) or (
            self.is_builtin and direct is not None and direct.is_product
        )

    def branches(self, has_large: bool, knows_size: bool) -> list[tuple[str, str]]:
        """Each call with its condition; the last has none. `knows_size` if `_is_small` is set."""
        found = [("not _shape", self.on_scalars())] if self.is_pointwise_ufunc else []
        if self._broadcasts and not self.declaration.large and (unbatched := self._unbatched()):
            return [unbatched, ("", self.plain())]
        if not (has_large or self.declaration.large):
            return [*found, ("", self.plain())]
        is_small = "_is_small" if knows_size else self.smallness()
        is_pair = self.is_pointwise_ufunc and len(self.schema.tensors) == 2
        if is_pair and knows_size and self.is_builtin:
            one_fills = "(_shape is _first or _shape == _first or _shape == _second)"
            outer = _quietly("_outer_ufunc", *self._parts(), "_shape", "_dtype")
            found += [(f"{is_small} and {one_fills}", self.plain()), (is_small, outer)]
        else:
            found.append((is_small, self.plain()))
        return [*found, ("", self._large())]

    def smallness(self) -> str:
        tensors = self.schema.tensors
        sizes = [f"{each.name}._data.size" for each in tensors if not each.optional]
        if self.declaration.large is not None:
            return f"{' + '.join(sizes) or 0} < LIMITS.large_operands"
        if self.declaration.shape is not None or not 0 < len(sizes) == len(tensors) <= 2:
            size = "math.prod(_shape)"
        elif len(sizes) == 1:
            size = sizes[0]
        else:
            size = f"{sizes[1]} if _shape is _second else _broadcast_passes(_shape)"
            size = f"({sizes[0]} if _shape is _first else {size})"
        return f"{size}{self.weight('_dtype')} < LIMITS.large"

    def weight(self, dtype: str) -> str:
        """The factor of a size, which sends a slow function to its fused loop sooner."""
        single, double = self._weights
        if max(single, double) < _LEAST_WEIGHT:
            return ""
        factor = single if single == double else f"({double} if {dtype} is FLOAT64 else {single})"
        return f" * {factor}"

    def plain(self) -> str:
        function, *arguments = self._parts()
        if self.declaration.family == "view":  # a view does no arithmetic, so NumPy cannot warn
            return f"{function}({', '.join(arguments)})"
        return _quietly(function, *arguments)

    def on_scalars(self) -> str:
        """For a 0-d result, where NumPy gives a scalar. Arithmetic on scalars beats a ufunc."""
        assert self.direct is not None
        function, *arguments = self._parts()
        values = [self.schema.by_name[name] for name in self.direct.arguments]
        if self.direct.on_scalars and all(each.type == "Tensor" for each in values):
            function, arguments = self.direct.on_scalars, [f"{each}[()]" for each in arguments]
        return f"_asarray({_quietly(function, *arguments)})"

    def _unbatched(self) -> tuple[str, str] | None:
        """The call for tensors without leading dimensions, which need no broadcasting."""
        if any(each.optional for each in self.schema.tensors):
            return None
        tests = [
            f"{name}._data.ndim == {len(dims) - 1}"
            for name, dims in self.shape.dimensions.items()
            if "..." in dims
        ]
        call = _quietly(f"kernel_{self.stem}", "np", *map(payload_of, self.schema.arguments))
        return " and ".join(tests), call

    def _parts(self) -> list[str]:
        """The function, and then what it is given."""
        if self._broadcasts:
            payloads = f"*OP_{self.stem}.payloads(np, {tuple_of(list(self.schema.by_name))})"
            return [f"kernel_{self.stem}", "np", payloads]
        if self.direct is not None:
            return self.direct.parts(lambda name: payload_of(self.schema.by_name[name]))
        return [f"kernel_{self.stem}", "np", *map(payload_of, self.schema.arguments)]

    def _large(self) -> str:
        payloads = map(payload_of, self.schema.arguments)
        if self.declaration.large is not None:
            return _quietly(f"large_kernel_{self.stem}", "np", *payloads)
        return _quietly(f"OP_{self.stem}.run_large", self._kernel, "_shape", *payloads)
