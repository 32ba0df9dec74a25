"""Switches that PyTorch programs set. They are remembered, and change no result."""


class _Given:
    deterministic = False
    precision = "highest"


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Has no effect: on the CPU, results always repeat for a given number of threads."""
    _Given.deterministic = bool(mode)


def are_deterministic_algorithms_enabled() -> bool:
    """What `use_deterministic_algorithms` was last given."""
    return _Given.deterministic


def set_float32_matmul_precision(precision: str) -> None:
    """Has no effect: products always have the full precision of their dtype."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"precision must be highest, high or medium, not {precision!r}")
    _Given.precision = precision


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` was last given."""
    return _Given.precision
