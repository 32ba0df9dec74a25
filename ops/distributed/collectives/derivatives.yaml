# A collective is one linear map of all the ranks' tensors. Its transpose gives each rank the
# gradient of the sum of all the ranks' losses.
_all_sum:
  backward:
    tensor: _all_sum(grad, f"the backward of {call}")
  forward: linear

distributed.functional.broadcast:
  backward:
    tensor: _sum_to(grad, src)
  forward: linear

_sum_to:
  backward:
    tensor: distributed.functional.broadcast(grad, dst)
  forward: linear

_all_gather:
  backward:
    tensor: _sum_scatter(grad, f"the backward of {call}")
  forward: linear

_sum_scatter:
  backward:
    tensor: _all_gather(grad, f"the backward of {call}")
  forward: linear
