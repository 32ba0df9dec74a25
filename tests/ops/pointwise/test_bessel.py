import math

from opgrad import special
from opgrad.func import grad

from ...closed_forms import check_digits, const


def test_scaled_bessel_and_airy_functions_have_slopes_far_out():
    # To leading order these fall as 1 / sqrt(x). The recurrence leaves about 5 digits here.
    x = const(1e10)
    check_digits(grad(special.i1e)(x), -0.5e-15 / math.sqrt(2 * math.pi), rtol=1e-4)
    check_digits(
        grad(special.scaled_modified_bessel_k1)(x), -0.5e-15 * math.sqrt(math.pi / 2), rtol=1e-4
    )
    check_digits(grad(special.airy_ai)(x), 0)
