import pytest

from .random_programs.checking import check_program

COUNT = 60


@pytest.mark.parametrize("batch", range(5))
def test_reverse_forward_vmap_and_finite_differences_agree(seed, batch):
    first = (seed * 5 + batch) * COUNT
    differentiated = [check_program(number) for number in range(first, first + COUNT)]
    assert sum(differentiated) > 0.7 * COUNT, "reverse mode refused too many programs"
