"""Kinds of operands that test attention's accuracy, and its errors on them. The tests use these too."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from ridgepoint.sdpa.reference import error


@dataclass(frozen=True)
class Operands:
    q: Tensor
    k: Tensor
    v: Tensor
    grad: Tensor
    mask: Tensor | None = None
    causal: bool = False

    @property
    def learnt(self) -> bool:
        """Whether the mask is a bias that gets a gradient."""
        return self.mask is not None and self.mask.is_floating_point() and self.mask.shape[-2] > 1


def normal(batch: int, heads: int, tokens: int, head: int, causal: bool = False, device: str = "cuda") -> Operands:
    return Operands(*torch.randn(4, batch, heads, tokens, head, device=device), causal=causal)


def powers(x: Tensor, reach: int, along: int) -> Tensor:
    """Powers of two up to 2^±reach: one for each token (along -2), or for each channel (-1)."""
    shape = (*x.shape[:-1], 1) if along == -2 else x.shape[-1:]
    return 2.0 ** torch.randint(-reach, reach + 1, shape, device=x.device)


def with_outliers(x: Tensor, factor: float, channels: int | slice = slice(2, None, 29)) -> Tensor:
    x = x.clone()
    x[..., channels] *= factor
    return x


def rescaled_channels(o: Operands, reach: int) -> Operands:
    factors = powers(o.q, reach, -1)
    return replace(o, q=o.q * factors, k=o.k / factors)


def scores_like(o: Operands) -> Tensor:
    return torch.randn(o.q.shape[1], o.q.shape[2], o.k.shape[2], device=o.q.device)[None]


def masked_rows(o: Operands) -> Operands:
    mask = scores_like(o) > 0
    mask[..., ::5, :] = False
    return replace(o, mask=mask, causal=False)


def sink(o: Operands, lead: float) -> Operands:
    """The first key takes nearly all the weight, and has no value."""
    mask, v = torch.zeros_like(o.k[:1, :1, None, :, 0]), o.v.clone()
    mask[..., 0], v[..., 0, :] = lead, 0
    return replace(o, v=v, mask=mask, causal=False)


def sink_in_keys(o: Operands, channel: int = 0) -> Operands:
    """The same without a bias, so it can be causal. One channel gives that key a logit of 30 with every query."""
    q, k, v = o.q.clone(), o.k.clone(), o.v.clone()
    q[..., channel], k[..., channel], v[..., 0, :] = 8, 0, 0
    k[..., 0, channel] = 30 * q.shape[-1] ** 0.5 / 8
    return replace(o, q=q, k=k, v=v)


def one_outlier(o: Operands, channel: int, factor: float) -> Operands:
    return replace(o, q=with_outliers(o.q, factor, channel), k=with_outliers(o.k, factor, channel))


# One term makes up most of a logit, so each side's error depends on where its sum meets that term.
BY_CHANNEL: dict[str, Callable[[Operands, int], Operands]] = {
    "a sink": sink_in_keys,
    "Q and K × 10": lambda o, channel: one_outlier(o, channel, 10),
    "Q and K × 50": lambda o, channel: one_outlier(o, channel, 50),
}

KINDS: dict[str, Callable[[Operands], Operands]] = {
    "normal": lambda o: o,
    "flat softmax": lambda o: replace(o, q=o.q * 1e-3),
    "peaked softmax": lambda o: replace(o, q=o.q * 8),
    "one key each": lambda o: replace(o, q=o.k * 2),
    "logits of 1,000": lambda o: replace(o, q=o.q * 30, k=o.k * 30),
    "logits of 100,000": lambda o: replace(o, q=o.q * 300, k=o.k * 300),
    "all positive": lambda o: replace(o, q=o.q.abs(), k=o.k.abs(), v=o.v.abs(), grad=o.grad.abs()),
    "dO of a sum": lambda o: replace(o, grad=o.grad.new_ones(()).expand_as(o.grad)),
    "outlier channels in Q and K": lambda o: replace(o, q=with_outliers(o.q, 10), k=with_outliers(o.k, 10)),
    "outlier channels in V and dO": lambda o: replace(o, v=with_outliers(o.v, 1e3), grad=with_outliers(o.grad, 1e3)),
    "Q × 2^30, K × 2^−30": lambda o: replace(o, q=o.q * 2.0**30, k=o.k * 2.0**-30),
    "the same by channel, to 2^±6": lambda o: rescaled_channels(o, 6),
    "the same by channel, to 2^±30": lambda o: rescaled_channels(o, 30),
    "V's rows to 2^±6": lambda o: replace(o, v=o.v * powers(o.v, 6, -2)),
    "V's rows to 2^±30": lambda o: replace(o, v=o.v * powers(o.v, 30, -2)),
    "dO's rows to 2^±30": lambda o: replace(o, grad=o.grad * powers(o.grad, 30, -2)),
    "V × 1e30, dO × 1e−30": lambda o: replace(o, v=o.v * 1e30, grad=o.grad * 1e-30),
    "a learnt bias": lambda o: replace(o, mask=3 * scores_like(o), causal=False),
    "fully masked rows": masked_rows,
    "a sink, e^12 ahead": lambda o: sink(o, 12),
    "a sink, e^30 ahead": lambda o: sink(o, 30),
}


def from_training(steps: int = 300, tokens: int = 1024, heads: int = 4, width: int = 256) -> list[Operands]:
    """Each layer's operands at the last step of training a small decoder on the bytes of this project's Python."""
    files = sorted((Path(__file__).parents[1] / "workflow").rglob("*.py"))
    with torch.device("cuda"):
        text = torch.tensor(list(b"".join(file.read_bytes() for file in files)))
        embed, position, head = nn.Embedding(256, width), nn.Embedding(tokens, width), nn.Linear(width, 256)
        layers = [
            nn.ModuleList([nn.Linear(width, 3 * width), nn.Linear(width, width), nn.Linear(width, width)])
            for _ in range(3)
        ]
        optimiser = torch.optim.Adam(nn.ModuleList([embed, position, head, *layers]).parameters(), 5e-3)
        for _ in range(steps):
            batch = text[torch.randint(len(text) - tokens - 1, (12, 1)) + torch.arange(tokens + 1)]
            x, seen = embed(batch[:, :-1]) + position.weight, []
            for project, merge, mix in layers:
                normed = nn.functional.layer_norm(x, (width,))
                qkv = project(normed).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
                out = scaled_dot_product_attention(*qkv, is_causal=True)
                out.retain_grad()
                seen.append((qkv.detach(), out))
                x = x + merge(out.transpose(1, 2).flatten(2)) + mix(normed).relu()
            logits = head(nn.functional.layer_norm(x, (width,)))
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten()).backward()
            optimiser.step()
    return [Operands(*qkv, out.grad, causal=True) for qkv, out in seen]


def results(attention: Callable[..., Tensor], o: Operands, dtype: torch.dtype = torch.float32) -> list[Tensor]:
    """The output, and the gradients of Q, K, V and any bias."""
    leaves = [x.detach().to(dtype).requires_grad_() for x in (o.q, o.k, o.v, *([o.mask] if o.learnt else []))]
    grouped = o.q.shape[1] != o.k.shape[1]
    out = attention(*leaves[:3], leaves[3] if o.learnt else o.mask, is_causal=o.causal, enable_gqa=grouped)
    return [out.detach(), *torch.autograd.grad(out, leaves, o.grad.to(dtype))]


def exact_results(o: Operands) -> list[Tensor]:
    wide = o.mask is not None and o.mask.is_floating_point()
    return results(scaled_dot_product_attention, replace(o, mask=o.mask.double()) if wide else o, torch.float64)


class Errors(NamedTuple):
    norm: float
    worst_row: float
    signed: float  # Σ(got − exact)·exact / Σexact²


def errors(o: Operands, *attentions: Callable[..., Tensor]) -> list[list[Errors]]:
    """For the output and each gradient, those of each function.

    A row of the output or of dV is held against its own size. The other gradients' rows can cancel to nothing, so
    dQ's are held against their row of dO, and the rest against the largest row.
    """
    found = []
    for i, (exact, *sides) in enumerate(zip(exact_results(o), *(results(f, o) for f in attentions), strict=True)):
        sizes = (o.grad.double() if i == 1 else exact).norm(dim=-1)
        sizes = sizes if i in (0, 1, 3) else sizes.max()
        counts = sizes > 1e-35
        found.append(
            [
                Errors(
                    error(got, exact),
                    float(((got - exact).norm(dim=-1) / sizes).where(counts, 0).max()),
                    float(((got - exact) * exact).sum() / exact.square().sum()),
                )
                for got in sides
            ]
        )
    return found


def errors_by_draw(draws: Iterable[Operands], *attentions: Callable[..., Tensor]) -> Tensor:
    """The norm and the worst row, for each function, result and draw."""
    return torch.tensor([errors(o, *attentions) for o in draws], dtype=torch.float64).permute(3, 2, 1, 0)[:2]


def pooled(by_draw: Tensor) -> Tensor:
    """As if the draws were one batch."""
    return torch.stack([by_draw[0].square().mean(-1).sqrt(), by_draw[1].amax(-1)])
