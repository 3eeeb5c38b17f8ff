"""Which calls the kernels take, and why the others are left to torch. It imports Triton only when needed."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# Below these, the splits and the launches cost more than the products gain.
LEAST_TOKENS = 65
LEAST_WIDE_TOKENS = 384  # of heads over 128, and for gradients where torch would keep its weights
LEAST_FLOPS_PER_SM = 3.5e7

_failures: dict[tuple[Any, ...], str] = {}


@functools.cache
def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def is_plain(x: Tensor) -> bool:
    return type(x) in (Tensor, torch.nn.Parameter) and x.layout == torch.strided and not x.is_nested


@functools.cache
def _card(device: int) -> Any:
    return torch.cuda.get_device_properties(device)


def card_of(x: Tensor) -> Any:
    """The properties of its NVIDIA card, or None."""
    if not x.is_cuda or torch.version.hip:
        return None
    return torch.cuda.get_device_properties(x.device) if torch.compiler.is_compiling() else _card(x.get_device())


def fits(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> bool:
    """Whether these are a valid call, as (batch, heads, tokens, channels). Keys and values may have fewer heads."""
    if not (q.dim() == k.dim() == v.dim() == 4 and q.device == k.device == v.device and v.numel()):
        return False
    (batch, heads, queries, head), (value_batch, key_heads, keys, _) = q.shape, v.shape
    if k.shape != (batch, key_heads, keys, head) or value_batch != batch or heads % key_heads:
        return False
    if bias is None:
        return True
    scores = (batch, heads, queries, keys)
    usable = bias.dim() == 4 and bias.device == q.device and bias.dtype in (torch.float32, torch.bool)
    return usable and all(size in (1, scores[i]) for i, size in enumerate(bias.shape))


def refusal(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    dropout: float,
    causal: bool,
    scale: float | None,
    backward: bool,
    force: bool,
) -> str:
    """Empty if the kernels should take the call. `force` takes the sizes at which torch is faster."""
    if not q.dtype == k.dtype == v.dtype == torch.float32:
        return "not FP32"
    if dropout != 0:
        return "dropout"
    if not (q.numel() and fits(q, k, v, bias)):
        return "unusual shapes"
    if scale is not None and not 2.0**-20 <= scale <= 2.0**20:
        return "an unusual scale"
    card = card_of(q)
    if card is None or card.major < 8:
        return "not an NVIDIA card from Ampere on"
    batch, heads, queries, head = q.shape
    keys, value_head = v.shape[2:]
    widest = 256 if card.major == 9 else 64 if backward and not force else 128  # beyond, torch is faster
    if head > widest or value_head > widest:
        return f"heads over {widest}"
    if batch * heads * (queries + keys + 256) >= 2**29:
        return "too many tokens"
    channels = head + value_head if head + value_head > 128 else 128  # narrower heads take torch about as long
    flops = (1 if causal else 2) * batch * heads * queries * keys * channels
    costly = head > 128 or value_head > 128 or (backward and (head % 4 != 0 or value_head % 4 != 0))
    least = LEAST_WIDE_TOKENS if costly else LEAST_TOKENS
    small = queries < least or keys < least or flops < LEAST_FLOPS_PER_SM * card.multi_processor_count
    return "too small to gain" if small and not force else ""


def attempt(call: Callable[[Any], Any], *kind: Any) -> tuple[Any, str]:
    """`call(launch)` and an empty reason, or None and why that failed. A kind that failed is not tried again."""
    if kind in _failures:
        return None, _failures[kind]
    try:
        import triton

        if release(triton.__version__) >= (3, 6):
            from . import launch

            return call(launch), ""
        _failures[kind] = "Triton is older than 3.6"
    except torch.cuda.OutOfMemoryError:
        return None, "no memory for the halves"
    except Exception as error:
        missing = isinstance(error, ImportError) and error.name == "triton"
        cause = f"{type(error).__name__}: {''.join(str(error).strip().splitlines()[-1:])}"
        text = "Triton is not installed" if missing else f"Triton failed: {cause}"
        _failures[kind] = " ".join(text.split()).encode("ascii", "replace").decode()[:63]
    return None, _failures[kind]
