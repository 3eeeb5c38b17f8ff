"""Causal attention in BF16, on whichever back end torch chooses."""

import torch

CASES = {"4x16x2048x128": {"batch": 4, "heads": 16, "tokens": 2048, "width": 128}}


def get_inputs(batch: int, heads: int, tokens: int, width: int) -> list[torch.Tensor]:
    return [torch.randn(batch, heads, tokens, width, dtype=torch.bfloat16) for _ in "qkv"]


def forward(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def count_flops(batch: int, heads: int, tokens: int, width: int) -> int:
    """Two products over the lower triangle. torch's counter would include the masked half."""
    return 2 * batch * heads * tokens * (tokens + 1) * width
