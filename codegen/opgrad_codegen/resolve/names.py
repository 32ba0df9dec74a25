"""The names that generated code uses, and that a declaration therefore cannot."""

from __future__ import annotations

import keyword
import re
from collections.abc import Collection

from opgrad_codegen.parse.diagnostics import Mistake
from opgrad_codegen.parse.model import Declaration
from opgrad_runtime import support

# Generated code gives everyday words an underscore, which leaves them free for arguments.
HIDDEN_BUILTINS = ("any", "complex", "len", "next", "range", "type")
RUNTIME_NAMES = {f"_{name}" if name.islower() else name: name for name in support.__all__}
_RESERVED = {
    *RUNTIME_NAMES,
    *("xp", "np", "math", "let", "grad", "result", "Exception", "isinstance"),
    *("int", "float", "bool", "str", "tuple"),
}
_GENERATED = re.compile(
    r"_(?!stacklevel$).*|"  # `_stacklevel` is part of some of PyTorch's signatures
    r"(op|OP|KERNEL|DERIVATIVE|LOOP|BACKWARD_LOOP|kernel|prepared_kernel|composite|shape|batch|save|backward|quick_backward|operator|tangent|helper|topic|overloads)_(?P<stem>.*)"
)


def is_reserved(name: str) -> bool:
    """Whether a local of this name would break a generated derivative."""
    return name in ("np", "math", "bool", "DTYPES", "NAMED") or name.startswith("_")


def check_names(declaration: Declaration, stems: Collection[str]) -> None:
    """Refuse arguments that would collide with a name in the generated code."""
    schema = declaration.schema
    derived = {f"{each.name}_t" for each in schema.tensors}
    derived |= {f"needs_{each.name}" for each in schema.tensors}
    derived |= {f"grad_{each.name}" for each in schema.results if len(schema.results) > 1}
    derived |= {name for name in ("out", "requires_grad") if name in declaration.variants}
    derived |= {"inplace"} if "inplace_argument" in declaration.variants else set()
    for each in (*schema.arguments, *schema.results):
        name, match = each.name, _GENERATED.fullmatch(each.name)
        generated = match is not None and (match["stem"] is None or match["stem"] in stems)
        own_result = name == "result" and each in schema.results
        if keyword.iskeyword(name):
            raise Mistake(declaration.origin, f"`{name}` is a Python keyword; rename it")
        if (name in _RESERVED and not own_result) or name in derived or generated:
            raise Mistake(
                declaration.origin, f"the generated code uses the name `{name}`; rename it"
            )
