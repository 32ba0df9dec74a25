"""The methods of `Tensor` that build on the layers below. Importing this package adds them."""

from opgrad_runtime.methods import mixin

mixin.install()
