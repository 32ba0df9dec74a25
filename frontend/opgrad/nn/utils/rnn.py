"""Batches of sequences of different lengths."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import opgrad
from opgrad import Tensor

__all__ = [
    "PackedSequence",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]
__dir__ = __all__.copy


class PackedSequence(NamedTuple):
    """The steps of several sequences without padding: all first steps, all second steps, and so on.

    Within a step the longest sequence comes first. `batch_sizes` counts the rows of each step.
    `sorted_indices` gives each row's place in the original batch, and `unsorted_indices` undoes it.
    """

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """With `data` converted as by `Tensor.to`."""
        data = self.data.to(*args, **kwargs)
        orders = (self.sorted_indices, self.unsorted_indices)
        moved = (None if each is None else each.to(data.device) for each in orders)
        return PackedSequence(data, self.batch_sizes, *moved)

    def cpu(self) -> PackedSequence:
        """With `data` on the CPU."""
        return self.to("cpu")

    def cuda(self) -> PackedSequence:
        """With `data` on the GPU."""
        return self.to("cuda")

    def half(self) -> PackedSequence:
        """With `data` cast to float16."""
        return self.to(opgrad.float16)

    def float(self) -> PackedSequence:
        """With `data` cast to float32."""
        return self.to(opgrad.float32)

    def double(self) -> PackedSequence:
        """With `data` cast to float64."""
        return self.to(opgrad.float64)

    def long(self) -> PackedSequence:
        """With `data` cast to int64."""
        return self.to(opgrad.int64)

    @property
    def is_cuda(self) -> bool:
        """Whether `data` is on the GPU."""
        return self.data.is_cuda


def _unsorted(packed: PackedSequence) -> Tensor | None:
    if packed.unsorted_indices is None and packed.sorted_indices is not None:
        return packed.sorted_indices.argsort()
    return packed.unsorted_indices


def _tensor(values: Any, device: Any = "cpu") -> Tensor:
    return opgrad.tensor(values, dtype=opgrad.int64, device=device)


def _as_list(lengths: Tensor | Sequence[int]) -> list[int]:
    return list(map(int, lengths.tolist() if isinstance(lengths, Tensor) else lengths))


def pad_sequence(
    sequences: Tensor | Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Sequences of (length, ...), padded to the longest and stacked as (time, batch, ...)."""
    sequences = list(sequences)
    if not sequences:
        raise RuntimeError("there are no sequences to pad")
    if padding_side not in ("left", "right"):
        raise ValueError(f"padding_side must be 'left' or 'right', not {padding_side!r}")
    longest, padded = max(map(len, sequences)), []
    for each in sequences:
        filling = each.new_full((longest - len(each), *each.shape[1:]), padding_value)
        padded.append(opgrad.cat([each, filling] if padding_side == "right" else [filling, each]))
    return opgrad.stack(padded, 0 if batch_first else 1)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """The sequences without the padding on their right."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[:length] for row, length in zip(rows, _as_list(lengths), strict=True)]


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Pack a padded (time, batch, ...). With `enforce_sorted` the lengths must not rise."""
    input, sizes = input.transpose(0, 1) if batch_first else input, np.array(_as_list(lengths))
    steps, batch = input.shape[:2]
    if not batch or len(sizes) != batch:
        raise RuntimeError(f"got {len(sizes)} lengths for a batch of {batch}")
    if sizes.min() < 1 or sizes.max() > steps:
        raise RuntimeError(f"every length must be from 1 to {steps}, got {sizes.tolist()}")
    if enforce_sorted and (np.diff(sizes) > 0).any():
        raise RuntimeError("the lengths must be sorted, longest first, unless enforce_sorted=False")
    order = np.argsort(-sizes, kind="stable")
    present = np.arange(sizes.max())[:, None] < sizes[order]
    times, rows = present.nonzero()
    data = input[_tensor(times, input.device), _tensor(order[rows], input.device)]
    orders = () if enforce_sorted else (order, order.argsort())
    return PackedSequence(
        data, _tensor(present.sum(1)), *(_tensor(o, input.device) for o in orders)
    )


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch in its original order, and its lengths."""
    data, sizes = sequence.data, np.array(sequence.batch_sizes.tolist())
    steps = len(sizes) if total_length is None else total_length
    if steps < len(sizes):
        raise ValueError(
            f"total_length is {steps}, but the longest sequence has {len(sizes)} steps"
        )
    present = np.arange(sizes[0]) < sizes[:, None]
    sources = np.full((steps, sizes[0]), len(data))  # the row after the data holds the padding
    sources[present.nonzero()] = np.arange(len(data))
    if (unsorted := _unsorted(sequence)) is not None:
        sources = sources[:, unsorted.tolist()]
    rows = opgrad.cat([data, data.new_full((1, *data.shape[1:]), padding_value)])
    padded = rows[_tensor(sources.T if batch_first else sources, data.device)]
    return padded, _tensor((sources < len(data)).sum(0))


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences, each (length, ...)."""
    lengths = [len(each) for each in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The list of sequences that was packed."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
