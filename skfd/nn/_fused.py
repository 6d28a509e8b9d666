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
# Fewer channels do not fill a vector of bfloat16, so they are faster in float32.
_FEWEST_CAST_CHANNELS = 32


class ConvNormPool(nn.Module):
    """``relu(pool(norm(conv(x))))``, for an unpadded convolution of stride 1."""

    def __init__(self, n_in: int, n_out: int, kernel: int, pool: nn.MaxPool2d) -> None:
        super().__init__()
        self.conv = nn.Conv2d(n_in, n_out, kernel)
        self.norm = nn.BatchNorm2d(n_out)
        self.pool = pool

    def forward(self, x: Tensor) -> Tensor:
        norm: Any = self.norm
        if not norm.training or x.device.type != "cpu":
            return self.pool(norm(self.conv(x))).relu()
        # A negative gain turns the maximum into a minimum, so its sign moves into the filter.
        sign = torch.where(norm.weight < 0, -1, 1).to(norm.weight.dtype)
        is_cast = torch.is_autocast_enabled("cpu") and len(sign) >= _FEWEST_CAST_CHANNELS
        x = x.to(torch.get_autocast_dtype("cpu") if is_cast else sign.dtype)
        weight = self.conv.weight * sign[:, None, None, None]
        gain = norm.weight * sign
        with torch.autocast("cpu", enabled=False):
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
        filters, unused = weight.to(x.dtype), torch.zeros_like(gain)
        for rows in x.split(_CHUNK_ROWS):
            full = nn.functional.conv2d(rows, filters).contiguous(memory_format=torch.channels_last)
            mean, variance = torch.batch_norm_update_stats(full, unused, unused, 0)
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
        shift, stretch = _wide(bias - mean * scale, out), _wide(scale, out)
        for part, (_, pooled, _) in zip(out.split(_CHUNK_ROWS), ctx.chunks, strict=True):
            torch.addcmul(shift, pooled, stretch, out=part).relu_()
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
            d_bias += _channel_sums(g)
            d_gain += _channel_sums(g * pooled)
            passed.append(g)
        d_gain = (d_gain - ctx.mean * d_bias) * ctx.inverse
        # Through the statistics, every activation gets a gradient that is linear in itself.
        slope = -d_gain * ctx.inverse / ctx.count
        offset = -d_bias / ctx.count - slope * ctx.mean
        slope, offset = (_wide(values, ctx.chunks[0][0]) for values in (slope, offset))

        pool, needs_x = ctx.pool, ctx.needs_input_grad[0]
        scaled, d_weight = (
            (weight * scale[:, None, None, None]).to(x.dtype),
            torch.zeros_like(weight),
        )
        d_x = torch.empty_like(x) if needs_x else None
        for i, (rows, g, (full, _, where)) in enumerate(
            zip(x.split(_CHUNK_ROWS), passed, ctx.chunks, strict=True)
        ):
            d_full = torch.ops.aten.max_pool2d_with_indices_backward(
                g, full, pool.kernel_size, pool.stride, pool.padding, 1, False, where
            )
            d_full.addcmul_(full, slope).add_(offset)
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


def _wide(per_channel: Tensor, like: Tensor) -> Tensor:
    """Repeat values along a row of pixels. Torch vectorises only a long innermost loop."""
    return per_channel.to(like.dtype).repeat(1, 1, like.shape[3], 1).permute(0, 3, 1, 2)


def _channel_sums(images: Tensor) -> Tensor:
    rows = images.permute(0, 2, 3, 1).flatten(2).flatten(0, 1)
    return rows.sum(0).view(-1, images.shape[1]).sum(0)
