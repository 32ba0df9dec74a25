lambertw:
  partials:
    x: exp(-result) / (1 + result)

solve:
  backward:
    let: s = _adjoint(a, grad)
    a: -s[:, None] * result
    b: s

_adjoint:
  backward:
    let: s = solve(a, grad)
    a: -result[:, None] * s
    b: s

garch: derived

special.forward_only:
  forward: x_t * result

special.reverse_only:
  backward: {x: grad * result}
  forward: not_implemented

special.black_box: finite_differences
