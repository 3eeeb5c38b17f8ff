"""The products of one GPT-2 training step, on their real operands: cuBLAS in FP32 beside `ridgepoint.sgemm`.

A GPT-2 small of 4 layers trains for 80 steps on 8 × 512 Zipf tokens. Every product of the next step is then timed where
it occurs, in its own layout, from a cold L2. Needs a GPU and torch.
"""

import statistics
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

import ridgepoint

LAYERS, WIDTH, HEADS, VOCABULARY = 4, 768, 12, 50257
SEQUENCES, TOKENS, STEPS, SAMPLES = 8, 512, 80, 5
PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default, torch.ops.aten.bmm.default)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        up, down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.LayerNorm(WIDTH), up, nn.GELU("tanh"), down)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mask = x.new_full((TOKENS, TOKENS), -torch.inf).triu(1)
        attention = (q @ k.mT / q.shape[-1] ** 0.5 + mask).softmax(-1)
        x = x + self.mix((attention @ v).transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Gpt2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(TOKENS, WIDTH)
        self.body = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def forward(self) -> Tensor:
        """The loss on new tokens."""
        zipf = 1 / torch.arange(1, VOCABULARY + 1)
        tokens = torch.multinomial(zipf, SEQUENCES * (TOKENS + 1), replacement=True).view(SEQUENCES, -1)
        logits = self.body(self.words(tokens[:, :-1]) + self.places.weight) @ self.words.weight.T
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


class Timing(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.flush = torch.zeros(64 << 20)
        self.products: dict[str, list[tuple[float, float, float]]] = defaultdict(list)

    def milliseconds(self, call: Callable[[], Tensor]) -> float:
        call()
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(SAMPLES)]
        for start, stop in events:
            self.flush.sum()  # it also outlasts the host's part of the call
            start.record()
            call()
            stop.record()
        torch.cuda.synchronize()
        return statistics.median(start.elapsed_time(stop) for start, stop in events)

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = function(*arguments, **(options or {}))
        if function in PRODUCTS:
            *biases, a, b = (operand.detach() for operand in arguments)
            bias = biases[0] if biases else None
            layout = "".join("N" if operand.stride(-1) == 1 else "T" for operand in (a, b))
            name = f"{layout} {'×'.join(map(str, (*result.shape, a.shape[-1])))}{' + bias' * len(biases)}"
            theirs = self.milliseconds(lambda: function(*biases, a, b))
            ours = self.milliseconds(lambda: ridgepoint.sgemm(a, b, bias=bias))
            difference = (ridgepoint.sgemm(a, b, bias=bias) - result).norm() / result.norm()
            self.products[name].append((theirs, ours, float(difference)))
        return result


def main() -> None:
    torch.manual_seed(0)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_default_device("cuda")
    model = Gpt2()
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True)
    for _ in range(STEPS):
        model().backward()
        optimiser.step()
        optimiser.zero_grad()
    with Timing() as timing:
        (loss := model()).backward()

    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}; loss {loss.item():.2f} after {STEPS} steps")
    print(f"{'layout, [batch×]M×N×K':28}{'calls':>6}{'cuBLAS, ms':>12}{'auto, ms':>10}{'ratio':>7}{'difference':>12}")
    every = [product for products in timing.products.values() for product in products]
    for name, products in (*timing.products.items(), ("all", every)):
        theirs, ours, differences = zip(*products, strict=True)
        times = f"{sum(theirs):12.3f}{sum(ours):10.3f}{sum(theirs) / sum(ours):7.2f}"
        print(f"{name:28}{len(products):6}{times}{max(differences):12.1e}")


if __name__ == "__main__":
    main()
