tril:
  backward:
    input: tril(grad, diagonal)
  forward: linear

triu:
  backward:
    input: triu(grad, diagonal)
  forward: linear
