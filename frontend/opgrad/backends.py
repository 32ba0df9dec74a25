"""The libraries that PyTorch programs ask about. None is used, so their flags change nothing."""

from opgrad import _compat

__all__ = ["cuda", "cudnn", "mps"]  # noqa: F822
__dir__ = __all__.copy
__getattr__ = _compat.getattr_of(__name__)
__path__: list[str] = []  # so that it can have submodules
