"""The harness for a whole library. It loads the generator, so it is imported only when used."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any


def check_ops(
    folder: Path | str | None = None,
    *,
    op: str | None = None,
    seed: int = 0,
    device: str = "cpu",
    compiled: bool = True,
) -> None:
    """Test the operators declared in `folder`, or the built-in ones, or only the one named `op`.

    Raises `AssertionError` with every failure. `compiled=False` saves compiling the loops.
    """
    from opgrad.testing._checking import check_operator
    from opgrad.testing._records import Catalogue

    catalogue = Catalogue(folder)
    outcomes = {
        name: check_operator(catalogue, name, seed, device, compiled)
        for name in catalogue.select(op)
    }
    if failures := [failure for outcome in outcomes.values() for failure in outcome.failures]:
        raise AssertionError("\n".join(failures))
    for name, outcome in outcomes.items():
        if outcome.is_untested:
            warnings.warn(f"{name} is not covered: {outcome.not_covered[0]}", stacklevel=2)


def operator_tests(
    folder: Path | str | None = None, *, device: str = "cpu", compiled: bool = True
) -> Callable[..., None]:
    """A pytest test with a case for each operator in `folder`. Assign it to a name like `test_ops`.

    It takes its seed from pytest's `--seed` option, if the suite defines one.
    """
    import pytest

    from opgrad.testing._checking import check_operator
    from opgrad.testing._records import Catalogue

    catalogue = Catalogue(folder)

    @pytest.mark.parametrize("name", list(catalogue.records))
    def test(name: str, request: Any) -> None:
        seed = int(request.config.getoption("--seed", None) or 0)
        outcome = check_operator(catalogue, name, seed, device, compiled)
        if outcome.failures:
            pytest.fail("\n".join(outcome.failures), pytrace=False)
        if outcome.unsupported:
            pytest.skip(f"no kernel on {device} for {', '.join(sorted(outcome.unsupported))}")
        if outcome.is_untested:
            pytest.skip(f"not covered: {outcome.not_covered[0]}")

    case: Callable[..., None] = test
    return case
