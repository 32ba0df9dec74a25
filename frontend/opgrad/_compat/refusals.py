"""Names for what opgrad cannot do. A program may import and mention them, but not use them."""

from __future__ import annotations

from typing import Any, NoReturn

from opgrad_runtime.base.dtypes import DType


def refused(advice: str, *names: str) -> dict[str, type]:
    """Classes that raise when called. They can be bases, and serve annotations and `isinstance`."""

    def make(name: str) -> type:
        def refuse(*args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError(f"opgrad has no `{name}`: {advice}")

        return type(name, (), {"__new__": refuse, "__module__": "opgrad", "__doc__": advice})

    return {name: make(name) for name in names}


class AbsentDType(DType):
    """A dtype that no tensor has. Whatever would make one asks for its NumPy dtype."""

    __slots__ = ()

    def __init__(self, name: str, itemsize: int) -> None:
        self.name, self.itemsize, self.is_signed = name, itemsize, "uint" not in name
        self.is_floating_point, self.is_complex = "float" in name, "complex" in name

    @property
    def dtype(self) -> NoReturn:  # type: ignore[override]
        raise NotImplementedError(f"opgrad has no {self.name} tensors; use another dtype")

    def __reduce__(self) -> Any:
        return self.name

    __module__ = "opgrad"  # where `pickle` finds the name
