"""Tables of learnt vectors."""

from __future__ import annotations

from typing import Any, Self

from opgrad import no_grad
from opgrad.nn import init
from opgrad.nn._weights import Place, Precision, add_parameters
from opgrad_modules.module import Module
from opgrad_modules.options import shown
from opgrad_modules.parameter import Parameter
from opgrad_ops.nn import functional as F
from opgrad_runtime.tensor.tensor import Tensor


class _Table(Module):
    weight: Parameter

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__()
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(f"padding_idx {padding_idx} is not one of {num_embeddings} rows")
        self.num_embeddings, self.embedding_dim = shape = num_embeddings, embedding_dim
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        if _weight is None:
            add_parameters(self, device, dtype, weight=shape)
            self.reset_parameters()
            self.weight.requires_grad_(not _freeze)
        elif _weight.shape == shape:
            trains = not _freeze and (_weight.is_floating_point() or _weight.is_complex())
            self.weight = Parameter(_weight, trains)
        else:
            raise ValueError(f"the weight has shape {tuple(_weight.shape)}, not {shape}")

    def reset_parameters(self) -> None:
        """Draw standard normal vectors, with zeros at `padding_idx`."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            with no_grad():
                self.weight[self.padding_idx] = 0

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, *args: Any, **kwargs: Any
    ) -> Self:
        """A table on the memory of `embeddings`. Further arguments go to the constructor."""
        if embeddings.ndim != 2:
            raise ValueError(f"the embeddings must be a matrix, got {embeddings.ndim} dimensions")
        rows, columns = embeddings.shape
        kwargs["_weight"] = embeddings
        return cls(rows, columns, *args, **kwargs).requires_grad_(not freeze)

    def extra_repr(self) -> str:
        options = shown(self, "padding_idx", "max_norm", "scale_grad_by_freq", "sparse")
        return f"{self.num_embeddings}, {self.embedding_dim}, {options}".removesuffix(", ")


class Embedding(_Table):
    """Looks up a vector for each index. The row `padding_idx` starts at zero and is not trained."""

    def forward(self, input: Tensor) -> Tensor:
        options = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse)
        return F.embedding(input, self.weight, self.padding_idx, *options)


class EmbeddingBag(_Table):
    """The sum, mean or max of the vectors of each bag of indices."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        options = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse, _weight)
        super().__init__(num_embeddings, embedding_dim, *options, device=device, dtype=dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        options = (self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse)
        bags = (per_sample_weights, self.include_last_offset, self.padding_idx)
        return F.embedding_bag(input, self.weight, offsets, *options, *bags)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, mode={self.mode!r}"
