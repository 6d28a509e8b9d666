"""Convolution, batch normalisation and max pooling as one layer that is fast on a CPU.

Apart, the three layers each stream the full-size activations through memory, forwards and
backwards. Here a few rows at a time stay in the cache. Pooling comes first, which is the same
because normalisation is monotonic, so only the pooled values are normalised.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

_CHUNK_ROWS = 16


class ConvNormPool(nn.Module):
    """``relu(pool(norm(conv(x))))``, for an unpadded convolution of stride 1."""

    def __init__(self, n_in: int, n_out: int, kernel: int, pool: nn.MaxPool2d) -> None:
        super().__init__()
        self.conv = nn.Conv2d(n_in, n_out, kernel)
        self.norm = nn.BatchNorm2d(n_out)
        self.pool = pool

    def forward(self, x: Tensor) -> Tensor:
        norm: Any = self.norm
        if not norm.training or x.device.type != "cpu" or torch.is_autocast_enabled("cpu"):
            return self.pool(norm(self.conv(x))).relu()
        # A negative gain turns the maximum into a minimum, so its sign moves into the filter.
        sign = torch.where(norm.weight < 0, -1, 1).to(x.dtype)
        weight = self.conv.weight * sign[:, None, None, None]
        gain = norm.weight * sign
        out, mean, variance = _Fused.apply(x, weight, gain, norm.bias, self.pool, norm.eps)
        if norm.track_running_stats:
            with torch.no_grad():
                norm.running_mean.lerp_(sign * mean + self.conv.bias, norm.momentum)
                norm.running_var.lerp_(variance, norm.momentum)
        return out


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        gain: Tensor,
        bias: Tensor,
        pool: Any,
        eps: float,
    ) -> tuple[Tensor, Tensor, Tensor]:
        ctx.chunks, means, squares = [], [], []
        for rows in x.split(_CHUNK_ROWS):
            full = nn.functional.conv2d(rows, weight).contiguous(memory_format=torch.channels_last)
            mean, variance = torch.batch_norm_update_stats(full, None, None, 0)
            means.append(mean * len(rows) / len(x))
            squares.append((variance + mean**2) * len(rows) / len(x))
            peaks = nn.functional.max_pool2d_with_indices(
                full, pool.kernel_size, pool.stride, pool.padding
            )
            ctx.chunks.append((full, *peaks))
        mean = torch.stack(means).sum(0)
        variance = (torch.stack(squares).sum(0) - mean**2).clamp(min=0)
        ctx.count = len(x) * full.shape[2] * full.shape[3]
        ctx.pool, ctx.mean, ctx.inverse = pool, mean, (variance + eps).rsqrt()
        scale = gain * ctx.inverse
        out = torch.empty(
            (len(x), *peaks[0].shape[1:]),
            dtype=x.dtype,
            device=x.device,
            memory_format=torch.channels_last,
        )
        for part, (_, pooled, _) in zip(out.split(_CHUNK_ROWS), ctx.chunks, strict=True):
            torch.addcmul(_wide(bias - mean * scale), pooled, _wide(scale), out=part).relu_()
        ctx.save_for_backward(x, weight, scale, out)
        unbiased = variance * ctx.count / max(ctx.count - 1, 1)
        ctx.mark_non_differentiable(mean, unbiased)
        return out, mean, unbiased

    @staticmethod
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, scale, out = ctx.saved_tensors
        passed, d_bias, d_gain = [], torch.zeros_like(scale), torch.zeros_like(scale)
        for g, o, (_, pooled, _) in zip(
            grad.split(_CHUNK_ROWS), out.split(_CHUNK_ROWS), ctx.chunks, strict=True
        ):
            g = torch.ops.aten.threshold_backward(
                g.contiguous(memory_format=torch.channels_last), o, 0
            )
            d_bias += g.sum((0, 2, 3))
            d_gain += (g * pooled).sum((0, 2, 3))
            passed.append(g)
        d_gain = (d_gain - ctx.mean * d_bias) * ctx.inverse
        # Through the statistics, every activation gets a gradient that is linear in itself.
        slope = -d_gain * ctx.inverse / ctx.count
        offset = -d_bias / ctx.count - slope * ctx.mean

        pool, needs_x = ctx.pool, ctx.needs_input_grad[0]
        scaled, d_weight = weight * scale[:, None, None, None], torch.zeros_like(weight)
        d_x = torch.empty_like(x) if needs_x else None
        for i, (rows, g, (full, _, where)) in enumerate(
            zip(x.split(_CHUNK_ROWS), passed, ctx.chunks, strict=True)
        ):
            d_full = torch.ops.aten.max_pool2d_with_indices_backward(
                g, full, pool.kernel_size, pool.stride, pool.padding, 1, False, where
            )
            d_full.addcmul_(full, _wide(slope)).add_(_wide(offset))
            d_rows, d_filters, _ = torch.ops.aten.convolution_backward(
                d_full,
                rows,
                scaled,
                None,
                (1, 1),
                (0, 0),
                (1, 1),
                False,
                (0, 0),
                1,
                (needs_x, True, False),
            )
            d_weight += d_filters
            if d_x is not None:
                d_x[i * _CHUNK_ROWS : (i + 1) * _CHUNK_ROWS] = d_rows
        ctx.chunks = None
        return d_x, d_weight * scale[:, None, None, None], d_gain, d_bias, None, None


def _wide(per_channel: Tensor) -> Tensor:
    return per_channel[:, None, None]
