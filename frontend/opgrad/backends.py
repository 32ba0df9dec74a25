"""The libraries that PyTorch programs ask about. None is used, so their flags change nothing."""

from types import SimpleNamespace

__all__ = ["cuda", "cudnn", "mps"]
__dir__ = __all__.copy


def _absent(**flags: object) -> SimpleNamespace:
    return SimpleNamespace(is_available=lambda: False, is_built=lambda: False, **flags)


cuda = SimpleNamespace(matmul=SimpleNamespace(allow_tf32=False))
cudnn = _absent(enabled=True, benchmark=False, deterministic=False, allow_tf32=True)
mps = _absent()
