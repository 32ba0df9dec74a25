"""The operator harness, over every built-in operator, on the strict stand-in."""

from fnmatch import fnmatchcase

import pytest

from opgrad.testing._checking import check_operator
from opgrad.testing._records import Catalogue

CATALOGUE = Catalogue(None)
# What docs/cuda.md lists as running on the CPU only.
CPU_ONLY = """*sparse* Tensor.coalesce Tensor.indices Tensor.values binomial poisson igamma igammac
    special.zeta special.airy_ai *bessel* i0 special.i[01]* *kaiser* special.*_polynomial_*
    special.[jyik]v *betainc* *solve_banded linalg.matrix_sqrt linalg.matrix_log
    distributed.* _sum_to *dirichlet *standard_gamma _gamma_draws *von_mises"""


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", CATALOGUE.records)
def test_operator(name, seed):
    outcome = check_operator(CATALOGUE, name, seed, "cuda", probes=False)
    if outcome.failures:
        pytest.fail("\n".join(outcome.failures), pytrace=False)
    if outcome.unsupported:
        assert any(fnmatchcase(name, each) for each in CPU_ONLY.split()), outcome.unsupported
