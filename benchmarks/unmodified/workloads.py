"""Ordinary torch programs, with random weights and data. `tiny` shrinks each to a smoke test."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

Outputs = dict[str, Tensor]


class Program(NamedTuple):
    step: Callable[[], object]
    outputs: Callable[[bool], Outputs]  # in float64, or else as the program computes them
    warm_steps: int = 3


def widened(model: nn.Module, wide: bool) -> nn.Module:
    return copy.deepcopy(model).double() if wide else model


def inference(model: nn.Module, forward: Callable[[nn.Module], Tensor]) -> Program:
    model.eval().requires_grad_(False)
    return Program(lambda: forward(model), lambda wide: {"outputs": forward(widened(model, wide))})


def gpt2(tiny: bool) -> Program:
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(n_layer=1 if tiny else 12))
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-4)
    batch, length = (2, 128) if tiny else (8, 512)
    zipf = 1 / torch.arange(1, model.config.vocab_size + 1)
    held_out, *batches = torch.multinomial(zipf, 256 * batch * length, True).view(-1, batch, length)

    def step() -> None:
        batches.append(tokens := batches.pop(0))
        model.train()(tokens, labels=tokens).loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    def outputs(wide: bool) -> Outputs:
        """Without dropout, and with a loss of its own: the model's would narrow float64 logits."""
        net = widened(model, wide).eval()
        logits = net(held_out).logits
        loss = nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), held_out[:, 1:].flatten())
        gradients = torch.autograd.grad(loss, list(net.parameters()))
        return {"outputs": logits.detach(), "gradients": torch.cat([each.flatten() for each in gradients])}

    return Program(step, outputs, warm_steps=2 if tiny else 80)


def bert(tiny: bool, dtype: torch.dtype = torch.float32) -> Program:
    from transformers import BertConfig, BertModel

    model = BertModel(BertConfig(num_hidden_layers=1 if tiny else 12)).to(dtype)
    tokens = torch.randint(model.config.vocab_size, (8 if tiny else 64, 128))
    return inference(model, lambda net: net(tokens).last_hidden_state)


def vit(tiny: bool) -> Program:
    import timm

    model = timm.create_model("vit_large_patch16_224", depth=1 if tiny else 24)
    images = torch.randn(4 if tiny else 32, 3, 224, 224)
    return inference(model, lambda net: net(images.to(net.cls_token.dtype)))


def kmeans(tiny: bool) -> Program:
    """Lloyd's iteration, on points scattered around as many true centres. Its outputs are the squared distances."""
    count, clusters = (2000, 1024) if tiny else (100_000, 4096)
    points = torch.randn(clusters, 768)[torch.randint(clusters, (count,))] + torch.randn(count, 768)
    centres, ones = points[:clusters].clone(), torch.ones(count)

    def distances(x: Tensor, c: Tensor) -> Tensor:  # less |x|², which changes no assignment
        return torch.addmm(c.square().sum(1), x, c.T, alpha=-2)

    def step() -> None:
        nearest = distances(points, centres).argmin(1)
        sums = torch.zeros_like(centres).index_add_(0, nearest, points)
        sizes = torch.zeros_like(centres[:, 0]).index_add_(0, nearest, ones)[:, None]
        centres.copy_(torch.where(sizes > 0, sums / sizes, centres))

    def outputs(wide: bool) -> Outputs:
        return {"outputs": distances(points.double(), centres.double()) if wide else distances(points, centres)}

    return Program(step, outputs)


def small(tiny: bool) -> Program:
    pairs = [torch.randn(2, side, side).unbind() for side in (64, 128, 256, 512)]

    def outputs(wide: bool) -> Outputs:
        return {"outputs": torch.cat([(a.double() @ b.double() if wide else a @ b).flatten() for a, b in pairs])}

    return Program(lambda: [a @ b for a, b in pairs * (1 if tiny else 100)], outputs)


PROGRAMS = {
    "gpt2": gpt2,
    "bert": bert,
    "vit": vit,
    "kmeans": kmeans,
    "small": small,
    "bf16": lambda tiny: bert(tiny, torch.bfloat16),
}
