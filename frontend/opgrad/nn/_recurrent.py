"""Recurrent networks over whole sequences."""

from __future__ import annotations

from typing import Any

from opgrad.nn._cells import GATE_COUNTS, STEPS, State, check_input, first_state, plain_mode
from opgrad.nn._weights import Place, Precision, add_parameters, fill_uniformly
from opgrad.nn.utils.rnn import PackedSequence, _unsorted
from opgrad_modules.module import Module
from opgrad_modules.parameter import Parameter
from opgrad_ops import _lstm, cat, stack
from opgrad_ops.nn.functional import dropout, linear
from opgrad_runtime.tensor.tensor import Tensor

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


class RNNBase(Module):
    """The base of `RNN`, `LSTM` and `GRU`.

    The input is (time, [batch,] input_size) or a `PackedSequence`. The result is the last layer's
    output at every step, and the final state as (layers * directions, [batch,] size).
    """

    # Later layers and the reverse direction have the same, as in `weight_ih_l1_reverse`.
    weight_ih_l0: Parameter
    weight_hh_l0: Parameter
    bias_ih_l0: Parameter
    bias_hh_l0: Parameter

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__()
        if mode not in STEPS:
            raise ValueError(f"the mode must be one of {list(STEPS)}, not {mode!r}")
        if hidden_size < 1 or num_layers < 1:
            raise ValueError(f"{hidden_size=} and {num_layers=} must both be positive")
        if not 0 <= dropout <= 1:
            raise ValueError(f"dropout must be between 0 and 1, got {dropout}")
        if not 0 <= proj_size < (hidden_size if mode == "LSTM" else 1):
            raise ValueError(f"only an LSTM projects, and to below hidden_size; got {proj_size=}")
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional, self.proj_size = dropout, bidirectional, proj_size
        rows, outputs = GATE_COUNTS[mode] * hidden_size, proj_size or hidden_size
        for layer in range(num_layers):
            inputs = outputs * (1 + bidirectional) if layer else input_size
            shapes: dict[str, tuple[int, ...]] = {
                "weight_ih": (rows, inputs),
                "weight_hh": (rows, outputs),
            }
            if bias:
                shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
            if proj_size:
                shapes["weight_hr"] = (proj_size, hidden_size)
            for suffix in self._suffixes(layer):
                add_parameters(self, device, dtype, **{k + suffix: v for k, v in shapes.items()})
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the parameters afresh, uniformly within 1 / sqrt(hidden_size) of zero."""
        fill_uniformly(self.parameters(), self.hidden_size)

    def flatten_parameters(self) -> None:
        """Does nothing, as the weights never need to lie together."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        suffixes = [each for layer in range(self.num_layers) for each in self._suffixes(layer)]
        return [[w for w in self._weights(suffix) if w is not None] for suffix in suffixes]

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    def _weights(self, suffix: str) -> list[Any]:
        return [getattr(self, name + suffix, None) for name in _WEIGHTS]

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        output: Any
        if isinstance(input, PackedSequence):
            output, state = self._on_packed(input, hx)
        else:
            output, state = self._on_padded(input, hx)
        return output, state if len(state) > 1 else state[0]

    def _on_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        check_input(input.data, (2,), self.input_size)
        sizes = input.batch_sizes.tolist()
        state = _reordered(self._first_state(hx, sizes[:1], input.data), input.sorted_indices)
        rows, state = self._layers(input.data, sizes, state)
        return input._replace(data=rows), _reordered(state, _unsorted(input))

    def _on_padded(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        check_input(input, (2, 3), self.input_size)
        if input.ndim == 2:
            state = tuple(each[:, None] for each in self._first_state(hx, [], input))
            rows, state = self._layers(input, [1] * len(input), state)
            return rows, tuple(each[:, 0] for each in state)
        input = input.transpose(0, 1) if self.batch_first else input
        steps, batch, _ = input.shape
        state = self._first_state(hx, [batch], input)
        rows, state = self._layers(input.flatten(0, 1), [batch] * steps, state)
        output = rows.unflatten(0, (steps, batch))
        return output.transpose(0, 1) if self.batch_first else output, state

    def _first_state(self, hx: Any, batch: list[int], input: Tensor) -> State:
        sizes = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        passes = self.num_layers * (1 + self.bidirectional)
        return first_state(hx, [(passes, *batch, size) for size in sizes], input)

    def _layers(self, rows: Tensor, sizes: list[int], first: State) -> tuple[Tensor, State]:
        """`rows` holds the steps one after another, with `sizes` rows in each."""
        if not sizes:
            raise RuntimeError("a sequence needs at least one step")
        finals: list[State] = []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                rows = dropout(rows, self.dropout, self.training)
            outputs = []
            for direction, suffix in enumerate(self._suffixes(layer)):
                start = tuple(each[len(finals)] for each in first)
                output, final = self._pass(rows, sizes, start, suffix, -1 if direction else 1)
                outputs.append(output)
                finals.append(final)
            rows = cat(outputs, 1) if self.bidirectional else outputs[0]
        return rows, tuple(stack(parts) for parts in zip(*finals, strict=True))

    def _pass(
        self, rows: Tensor, sizes: list[int], start: State, suffix: str, direction: int
    ) -> tuple[Tensor, State]:
        weight_ih, weight_hh, bias_ih, bias_hh, weight_hr = self._weights(suffix)
        if bias_hh is not None and self.mode != "GRU":  # whose reset gate scales this bias
            bias_ih, bias_hh = bias_ih + bias_hh, None
        projected = linear(rows, weight_ih, bias_ih)
        is_regular = weight_hr is None and sizes[0] == sizes[-1] and not projected.is_complex()
        if self.mode == "LSTM" and is_regular:
            inputs = projected.unflatten(0, (len(sizes), sizes[0]))
            return _whole_lstm(inputs, start, weight_hh, direction)
        projections = projected.split(sizes)
        step, outputs, ended = STEPS[self.mode], [], []
        running = sizes[::direction][0]
        state = tuple(each[:running] for each in start)
        for size, from_input in zip(sizes[::direction], projections[::direction], strict=True):
            if size < running:  # shorter sequences end
                ended.append(tuple(each[size:] for each in state))
                state = tuple(each[:size] for each in state)
            elif size > running:  # or, going backwards, begin
                state = tuple(cat([a, b[running:size]]) for a, b in zip(state, start, strict=True))
            running = size
            state = step(from_input, linear(state[0], weight_hh, bias_hh), state)
            if weight_hr is not None:
                state = (linear(state[0], weight_hr), state[1])
            outputs.append(state[0])
        if ended:
            state = tuple(cat(parts) for parts in zip(state, *reversed(ended), strict=True))
        return cat(outputs[::direction]), state

    def extra_repr(self) -> str:
        usual = {"proj_size": 0, "num_layers": 1, "bias": True, "batch_first": False}
        options = (usual | {"dropout": 0, "bidirectional": False}).items()
        changed = [f", {k}={getattr(self, k)}" for k, value in options if getattr(self, k) != value]
        return f"{self.input_size}, {self.hidden_size}{''.join(changed)}"


def _whole_lstm(
    inputs: Tensor, start: State, weight: Tensor, direction: int
) -> tuple[Tensor, State]:
    """Sequences of one length go through all their steps in one operator."""
    hidden, cell = start
    hiddens, cells, _ = _lstm(inputs if direction > 0 else inputs.flip(0), hidden, cell, weight)
    output = hiddens if direction > 0 else hiddens.flip(0)
    return output.flatten(0, 1).clone(), (hiddens[-1], cells[-1])  # callers may write to the output


def _reordered(state: State, order: Tensor | None) -> State:
    return state if order is None else tuple(each.index_select(1, order) for each in state)


class RNN(RNNBase):
    """Layers of hidden = nonlinearity(weight_ih @ input + weight_hh @ hidden + biases)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype)
        super().__init__(plain_mode(nonlinearity), input_size, hidden_size, *options)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Long short-term memory, with the state (hidden, cell).

    The weights' rows are the input, forget, candidate and output gates. With `proj_size` the hidden
    state is projected to that size.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, proj_size, device, dtype)
        super().__init__("LSTM", input_size, hidden_size, *options)


class GRU(RNNBase):
    """Gated recurrent units. The weights' rows are the reset, update and candidate gates."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype)
        super().__init__("GRU", input_size, hidden_size, *options)
