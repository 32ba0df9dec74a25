"""What loops need and Numba lacks. Importing this imports Numba."""

# mypy: disable-error-code="untyped-decorator, attr-defined"
from __future__ import annotations

from typing import Any

from numba.core import types
from numba.extending import intrinsic


@intrinsic
def pointer(_typing: Any, address: Any, element: Any) -> Any:
    """Memory at an address, to be indexed with no test for negative indices."""
    kind = types.CPointer(element.instance_type)

    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind))

    return kind(address, element), lower
