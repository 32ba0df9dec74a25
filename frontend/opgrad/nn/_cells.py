"""Single steps of recurrent networks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from opgrad.nn._weights import OptionalParameter, Place, Precision, add_parameters, fill_uniformly
from opgrad_modules.module import Module
from opgrad_modules.parameter import Parameter
from opgrad_ops.nn.functional import linear
from opgrad_runtime.tensor.tensor import Tensor

State: TypeAlias = tuple[Tensor, ...]  # the hidden state, and for an LSTM also the cell state
# From the projections of the input and of the hidden state, and from the state, to the next state.
Step: TypeAlias = Callable[[Tensor, Tensor, State], State]


def _tanh_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    return ((from_input + from_hidden).tanh(),)


def _relu_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    return ((from_input + from_hidden).relu(),)


def _lstm_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    total, size = from_input + from_hidden, state[1].shape[1]
    gates = total.sigmoid()  # one pass over all four quarters is cheaper than three over slices
    admit, keep, emit = gates[:, :size], gates[:, size : 2 * size], gates[:, 3 * size :]
    cell = keep * state[1] + admit * total[:, 2 * size : 3 * size].tanh()
    return emit * cell.tanh(), cell


def _gru_step(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    size = state[0].shape[1]
    gates = (from_input + from_hidden).sigmoid()
    reset, keep = gates[:, :size], gates[:, size : 2 * size]
    candidate = (from_input[:, 2 * size :] + reset * from_hidden[:, 2 * size :]).tanh()
    return (candidate + keep * (state[0] - candidate),)


STEPS: dict[str, Step] = {
    "RNN_TANH": _tanh_step,
    "RNN_RELU": _relu_step,
    "LSTM": _lstm_step,
    "GRU": _gru_step,
}
GATE_COUNTS = {"RNN_TANH": 1, "RNN_RELU": 1, "LSTM": 4, "GRU": 3}


def plain_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"the nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


def check_input(input: Tensor, ranks: tuple[int, ...], features: int) -> None:
    if input.ndim not in ranks:
        expected = " or ".join(map(str, ranks))
        raise ValueError(f"the input needs {expected} dimensions, got {input.ndim}")
    if input.shape[-1] != features:
        raise RuntimeError(f"the input has {input.shape[-1]} features, not input_size={features}")


def first_state(given: Any, shapes: Sequence[tuple[int, ...]], input: Tensor) -> State:
    if given is None:
        return tuple(input.new_zeros(shape) for shape in shapes)
    state = tuple(given) if isinstance(given, tuple | list) else (given,)
    if len(state) != len(shapes) or not all(isinstance(each, Tensor) for each in state):
        raise TypeError(f"hx must be {'a tensor' if len(shapes) == 1 else 'a pair of tensors'}")
    for each, shape in zip(state, shapes, strict=True):
        if each.shape != shape:
            raise RuntimeError(f"expected a state of shape {shape}, got {tuple(each.shape)}")
        if each.dtype != input.dtype:
            raise RuntimeError(f"the state is {each.dtype}, but the input is {input.dtype}")
    return state


class RNNCellBase(Module):
    """The base of the cells. They map ([batch,] input_size) and a state to the next state."""

    weight_ih: Parameter
    weight_hh: Parameter
    bias_ih: OptionalParameter
    bias_hh: OptionalParameter
    _mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        rows = num_chunks * hidden_size
        weights = {"weight_ih": (rows, input_size), "weight_hh": (rows, hidden_size)}
        biases = dict.fromkeys(("bias_ih", "bias_hh"), (rows,) if bias else None)
        add_parameters(self, device, dtype, **weights, **biases)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the parameters afresh, uniformly within 1 / sqrt(hidden_size) of zero."""
        fill_uniformly(self.parameters(), self.hidden_size)

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        check_input(input, (1, 2), self.input_size)
        shapes = [(*input.shape[:-1], self.hidden_size)] * (2 if self._mode == "LSTM" else 1)
        state, single = first_state(hx, shapes, input), input.ndim == 1
        if single:
            input, state = input[None], tuple(each[None] for each in state)
        from_input = linear(input, self.weight_ih, self.bias_ih)
        state = STEPS[self._mode](from_input, linear(state[0], self.weight_hh, self.bias_hh), state)
        if single:
            state = tuple(each[0] for each in state)
        return state if len(state) > 1 else state[0]

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}{'' if self.bias else ', bias=False'}"


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self._mode, self.nonlinearity = plain_mode(nonlinearity), nonlinearity


class LSTMCell(RNNCellBase):
    """One step of `LSTM`. Its state is the pair (hidden, cell)."""

    _mode = "LSTM"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, GATE_COUNTS["LSTM"], device, dtype)


class GRUCell(RNNCellBase):
    """One step of `GRU`."""

    _mode = "GRU"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, GATE_COUNTS["GRU"], device, dtype)
