"""A private operator that has samples is checked by itself."""

import pytest

from opgrad.testing import check_ops

OPS = """
package: hidden_cube
ops:
  - op: _cube(Tensor x) -> Tensor
    family: pointwise
    dtype: float
    kernel: x**3
    samples: ["t(3)"]
"""


def test_a_right_formula_passes_and_a_wrong_one_fails(tmp_path):
    (tmp_path / "ops.yaml").write_text(OPS)
    (tmp_path / "derivatives.yaml").write_text("_cube: {partials: {x: 3 * x * x}}")
    check_ops(tmp_path, compiled=False)
    (tmp_path / "derivatives.yaml").write_text("_cube: {partials: {x: 2 * x * x}}")
    with pytest.raises(AssertionError, match="gradient of `x`"):
        check_ops(tmp_path, compiled=False)
