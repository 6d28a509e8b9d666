"""Choosing the device and the precision."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial

import torch

from skfd.utils import SharedSetting

# Below this many weights a step is mostly overhead, and casting only adds to it.
_WORTH_CASTING = 500_000


def resolve_device(device: str | torch.device) -> torch.device:
    """Return the device that ``device`` names, or raise if it is not there."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() and _has_kernels("cuda") else "cpu"
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError):
        resolved = None
    if resolved is None or resolved.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {device!r}.")
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={device!r} was asked for, but torch sees {torch.cuda.device_count()} CUDA "
            "devices. Use device='auto', or install a CUDA build of torch."
        )
    if resolved.type == "cuda" and not _has_kernels(str(resolved)):
        raise ValueError(
            f"This build of torch cannot run on device={device!r}. Install one that supports the "
            "card, or use device='cpu'."
        )
    return resolved


@cache
def _has_kernels(device: str) -> bool:
    """Torch also lists a card that is too old or too new for it, and fails at the first kernel."""
    try:
        return torch.ones(1, device=device).add(1).item() == 2
    except RuntimeError as error:
        # A full card does have kernels. Training reports the lack of memory itself.
        return "out of memory" in str(error)


def free_memory(device: torch.device) -> int:
    """Return the bytes that a GPU has free, or 0 for the CPU, whose rows need no copy."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def _without_tf32() -> Callable[[], None]:
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    return partial(setattr, convolutions, "fp32_precision", before)


_WITHOUT_TF32 = SharedSetting(_without_tf32)


def true_float32(device: torch.device) -> AbstractContextManager[None]:
    """Keep cuDNN from rounding float32 to ten bits in its convolutions, as it does by default."""
    return nullcontext() if device.type == "cpu" else _WITHOUT_TF32


def has_native_bfloat16(device: torch.device) -> bool:
    """Tell whether the hardware multiplies bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def trains_in_bfloat16(precision: str, device: torch.device, network: torch.nn.Module) -> bool:
    """Resolve the ``precision`` setting."""
    if precision != "auto":
        return precision == "bfloat16"
    n_weights = sum(parameter.numel() for parameter in network.parameters())
    return n_weights >= _WORTH_CASTING and has_native_bfloat16(device)


@contextmanager
def explain_out_of_memory(batch_size: int) -> Iterator[None]:
    """Name the setting to lower when the GPU runs out of memory."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(
            f"The GPU ran out of memory. Lower batch_size (now {batch_size}), or use device='cpu'."
        ) from error
