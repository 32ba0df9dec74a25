"""Built-in operators as loops, for `compile`. A declaration's `lowering` names one as `topic.name`.

Each takes a `Context` and the operator's arguments, with a `Lazy` for each tensor: its shape, which
is constants, and a function that writes the code for one element. Floats are float64. It returns a
`Lazy`, an `Array` or a number, a tuple of those for several results, or None to leave the call to
the kernel. It decides that from shapes, dtypes and options alone.

- It may write loops of its own at once. A `Lazy` that it returns is written later and elsewhere, so
  that may read buffers, but no number that was computed here.
- An operand that it reads more than once for each element goes through `c.reusable`.
- If a `c.require` fails, the kernels run instead. So it is how to raise, and to leave hard cases.
"""
