"""Multi-head attention. Heads are views of the projections, so only merging them copies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from opgrad.nn import init
from opgrad.nn._linear import Linear
from opgrad.nn._weights import OptionalParameter, Place, Precision, add_parameters
from opgrad_modules.module import Module
from opgrad_ops import _attention_weights, cat, where
from opgrad_ops.nn.functional import dropout, linear, pad, scaled_dot_product_attention
from opgrad_runtime.base.dtypes import NAMED
from opgrad_runtime.tensor.tensor import Tensor


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    *,
    _batch_first: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """`MultiheadAttention` on (time, [batch,] features), with its weights as arguments.

    `static_k` and `static_v`, of (batch * heads, time, head size), replace the projected ones.
    """
    batched, time_dim = query.ndim == 3, int(_batch_first and query.ndim == 3)
    _check_inputs(query, key, value, embed_dim_to_check, num_heads, time_dim)
    separate = (q_proj_weight, k_proj_weight, v_proj_weight)
    weights = separate if use_separate_proj_weight else (in_proj_weight,)
    if any(each is None for each in weights):
        raise ValueError("attention needs in_proj_weight, or else all three separate weights")
    if (bias_k is None) != (bias_v is None):
        raise ValueError("bias_k and bias_v go together")

    def as_heads(projection: Tensor) -> Tensor:  # (batch, heads, time, head size)
        heads = projection.unflatten(-1, (num_heads, embed_dim_to_check // num_heads))
        if heads.ndim == 3:
            return heads[None].transpose(1, 2)
        return heads.transpose(1, 2) if time_dim else heads.permute(1, 2, 0, 3)

    q, k, v = map(as_heads, _projected(query, key, value, weights, in_proj_bias))
    k = k if static_k is None else static_k.unflatten(0, q.shape[:2])
    v = v if static_v is None else static_v.unflatten(0, q.shape[:2])
    keys = k.shape[2]
    if is_causal and attn_mask is None:
        attn_mask = q.new_full((q.shape[2], keys), -math.inf).triu(1)
    mask = _joint_mask(attn_mask, key_padding_mask, q, keys, batched)
    if bias_k is not None and bias_v is not None:
        k, v = _with_extra_step(k, bias_k), _with_extra_step(v, bias_v)
    if add_zero_attn:
        k, v = pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1))
    if mask is not None and k.shape[2] > keys:
        mask = pad(mask, (0, k.shape[2] - keys))

    shares, dropout_p = None, dropout_p if training else 0.0
    if need_weights:
        shares = _attention_weights((q * q.shape[3] ** -0.5) @ k.mT, mask, 1.0)
        shares = dropout(shares, dropout_p) if dropout_p else shares
        heads = shares @ v
        shares = shares.mean(1) if average_attn_weights else shares
        shares = shares if batched else shares[0]
    else:
        heads = scaled_dot_product_attention(q, k, v, mask, dropout_p)
    merged = heads.transpose(1, 2) if time_dim else heads.permute(2, 0, 1, 3)
    return linear(merged.reshape(query.shape), out_proj_weight, out_proj_bias), shares


def _check_inputs(
    query: Tensor, key: Tensor, value: Tensor, features: int, heads: int, time_dim: int
) -> None:
    if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
        problem = "must all have 2 dimensions, or all 3"
    elif query.shape[-1] != features or features % heads:
        problem = f"need {features} features in the query, to share among {heads} heads"
    elif key.shape[:-1] != value.shape[:-1]:
        problem = "need one value for each key"
    elif query.ndim == 3 and query.shape[1 - time_dim] != key.shape[1 - time_dim]:
        problem = "differ in their batch size"
    else:
        return
    shapes = [tuple(each.shape) for each in (query, key, value)]
    raise RuntimeError(f"query, key and value {problem}; got the shapes {shapes}")


def _projected(
    query: Tensor, key: Tensor, value: Tensor, weights: Sequence[Any], bias: Tensor | None
) -> Sequence[Tensor]:
    if len(weights) == 1:
        if query is key and key is value:
            return linear(query, weights[0], bias).chunk(3, -1)
        weights = weights[0].chunk(3)
    biases = (None,) * 3 if bias is None else bias.chunk(3)
    return list(map(linear, (query, key, value), weights, biases))


def _with_extra_step(heads: Tensor, step: Tensor) -> Tensor:
    batch, count, _, size = heads.shape
    return cat([heads, step.reshape(1, count, 1, size).expand(batch, count, 1, size)], 2)


def _joint_mask(
    attn_mask: Tensor | None, padding: Tensor | None, q: Tensor, keys: int, batched: bool
) -> Tensor | None:
    """What to add to the scores, which are (batch, heads, queries, keys)."""
    batch, heads, queries, _ = q.shape
    if attn_mask is not None:
        shapes = [(queries, keys), (batch * heads, queries, keys)]
        attn_mask = _additive(attn_mask, "attn_mask", shapes, q)
        attn_mask = attn_mask if attn_mask.ndim == 2 else attn_mask.unflatten(0, (batch, heads))
    if padding is None:
        return attn_mask
    padding = _additive(padding, "key_padding_mask", [(batch, keys) if batched else (keys,)], q)
    padding = padding.reshape(batch, 1, 1, keys)
    return padding if attn_mask is None else attn_mask + padding


def _additive(mask: Tensor, name: str, shapes: Sequence[tuple[int, ...]], like: Tensor) -> Tensor:
    if mask.shape not in shapes:
        expected = " or ".join(map(str, shapes))
        raise RuntimeError(f"{name} must have the shape {expected}, got {tuple(mask.shape)}")
    if mask.is_floating_point():
        return mask.to(like.dtype)
    if mask.dtype is not NAMED["bool"]:
        raise TypeError(f"{name} must be bool or floating, not {mask.dtype}")
    return where(mask, -math.inf, like.new_zeros(()))


class MultiheadAttention(Module):
    """Attention with several heads between learnt projections."""

    in_proj_weight: OptionalParameter
    q_proj_weight: OptionalParameter
    k_proj_weight: OptionalParameter
    v_proj_weight: OptionalParameter
    in_proj_bias: OptionalParameter
    bias_k: OptionalParameter
    bias_v: OptionalParameter

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Place = None,
        dtype: Precision = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0 or embed_dim % num_heads:
            raise ValueError(f"{embed_dim} features cannot be shared among {num_heads} heads")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        joint = self.kdim == self.vdim == embed_dim
        add_parameters(
            self,
            device,
            dtype,
            in_proj_weight=(3 * embed_dim, embed_dim) if joint else None,
            q_proj_weight=None if joint else (embed_dim, embed_dim),
            k_proj_weight=None if joint else (embed_dim, self.kdim),
            v_proj_weight=None if joint else (embed_dim, self.vdim),
            in_proj_bias=(3 * embed_dim,) if bias else None,
            bias_k=(1, 1, embed_dim) if add_bias_kv else None,
            bias_v=(1, 1, embed_dim) if add_bias_kv else None,
        )
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        fills = {1: init.zeros_, 2: init.xavier_uniform_, 3: init.xavier_normal_}  # by rank
        for parameter in (*self.parameters(recurse=False), self.out_proj.bias):
            if parameter is not None:
                fills[parameter.ndim](parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and with `need_weights` the share of each key in it.

        A bool mask hides the keys where it is True, and a floating one is added to the scores.
        Without an `attn_mask`, `is_causal` hides later keys. A query that sees no key gives each
        a share of zero.
        """
        return multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            key_padding_mask,
            need_weights,
            attn_mask,
            use_separate_proj_weight=self.in_proj_weight is None,
            q_proj_weight=self.q_proj_weight,
            k_proj_weight=self.k_proj_weight,
            v_proj_weight=self.v_proj_weight,
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
            _batch_first=self.batch_first,
        )
