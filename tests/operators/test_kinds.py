"""Gradients, codes, choices, state and random draws: for each reference, candidates whose names give their verdicts."""

# ruff: noqa: E501

import copy
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from ridgepoint import bench
from ridgepoint.ops.pytorch.calls import ForwardCall

BF16, FP8 = torch.bfloat16, torch.float8_e4m3fn
KINDS = {}


def kind(make):
    """`make` returns the reference, its inputs, and candidates by `verdict: words of the reason` or `verdict N`."""
    KINDS[make.__name__] = make


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def with_gradient(change):
    """The identity, with another backward pass."""

    class Changed(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())
        backward = staticmethod(lambda _, gradient: change(gradient))

    return Changed.apply


def module(forward, **layers):
    made = type("Made", (nn.Module,), {"forward": forward})()
    for name, layer in layers.items():
        setattr(made, name, layer)
    return made


def like(reference, forward):
    made = module(forward, **{name: copy.deepcopy(each) for name, each in reference.named_children()})
    return made.train(reference.training)


@kind
def gradients_of_inputs():
    return (lambda x, w: (x @ w).tanh()), [leaf(48, 64), leaf(64, 40)], {
        "right": lambda x, w: (w.T @ x.T).T.double().tanh().float(),
        "wrong: the gradient of input 2 (w)": lambda x, w: (x @ with_gradient(lambda g: g * 1.02)(w)).tanh(),
        "wrong: the gradient of input 1 (x)": lambda x, w: (x.detach() @ w).tanh(),
        "wrong: the gradient": lambda x, w: with_gradient(torch.ones_like)((x @ w).tanh()),
        "imprecise: the gradient": lambda x, w: with_gradient(lambda g: g.half().float())(x @ w).tanh(),
        "wrong: no backward pass": lambda x, w: (x @ w).tanh().detach(),
        "wrong: MAY_DESTROY": lambda x, w: with_gradient(lambda g: g.mul_(2) / 2)((x @ w).tanh()),
    }  # fmt: skip


@kind
def gradients_of_a_loss():
    return F.cross_entropy, [leaf(32, 100), torch.randint(100, (32,))], {
        "right": lambda x, t: (x.logsumexp(1) - x.gather(1, t[:, None])[:, 0]).mean(),
        "wrong: the gradient": lambda x, t: with_gradient(torch.ones_like)(F.cross_entropy(x, t)),
    }  # fmt: skip


@kind
def gradients_of_weights():
    reference = module(lambda self, x: self.norm(self.layer(x)), layer=nn.Linear(32, 80), norm=nn.BatchNorm1d(80))
    return reference, [leaf(64, 32)], {
        "right": like(reference, lambda self, x: self.norm((self.layer.weight @ x.T).T + self.layer.bias)),
        "wrong: the gradient of layer.weight": like(reference, lambda self, x: self.norm(F.linear(x, self.layer.weight.detach(), self.layer.bias))),
        "wrong: the gradient of layer.bias": like(reference, lambda self, x: self.norm(F.linear(x, self.layer.weight, with_gradient(lambda g: g + 0.1)(self.layer.bias)))),
    }  # fmt: skip


@kind
def gradients_through_checkpoints():
    def reentrant(function, x):
        return checkpoint(function, x, use_reentrant=True)

    reference = module(lambda self, x: reentrant(self.layer, x).tanh(), layer=nn.Linear(32, 80))
    return reference, [leaf(64, 32)], {
        "right": like(reference, lambda self, x: self.layer(x).tanh()),
        "right 2": like(reference, lambda self, x: reentrant(lambda y: self.layer(y).tanh(), x)),
        "right 3": like(reference, lambda self, x: checkpoint(self.layer, x, use_reentrant=False).tanh()),
        "wrong: the gradient of layer.bias": like(reference, lambda self, x: reentrant(lambda y: F.linear(y, self.layer.weight, self.layer.bias.detach()), x).tanh()),
    }  # fmt: skip


def mlp(x, a, b):
    return (x @ a + 0.1).relu() @ b


def mlp_in_fp32(*given):
    return mlp(*(each.float() for each in given)).to(BF16)


@kind
def gradients_through_a_relu_in_bf16():
    return mlp, [leaf(128, 64, dtype=BF16), leaf(64, 256, dtype=BF16), leaf(256, 64, dtype=BF16)], {
        "right": mlp_in_fp32,
        "wrong: the gradient of input 2": lambda x, a, b: mlp(x, with_gradient(torch.zeros_like)(a), b),
        "wrong: the gradient of input 1": lambda x, a, b: mlp(with_gradient(lambda g: g * 1.1)(x), a, b),
    }  # fmt: skip


@kind
def a_common_factor_where_ties_leave_every_element_open():
    return mlp, [leaf(64, 64, dtype=BF16), leaf(64, 1024, dtype=BF16), leaf(1024, 64, dtype=BF16)], {
        "right": mlp_in_fp32,
        "wrong: % too large throughout": lambda x, a, b: mlp(with_gradient(lambda g: g * 1.07)(x), a, b),
        "wrong: % too small throughout": lambda x, a, b: mlp(with_gradient(lambda g: g * 0.93)(x), a, b),
    }  # fmt: skip


@kind
def gradients_through_a_pool():
    return (lambda x: F.max_pool2d(x * 1.1 + 0.3, 2)), [leaf(4, 8, 32, 32, dtype=BF16)], {
        "right": lambda x: F.max_pool2d(x.float() * 1.1 + 0.3, 2).to(BF16),
        "wrong: the gradient": lambda x: F.max_pool2d(with_gradient(lambda g: g.flip(-1))(x) * 1.1 + 0.3, 2),
    }  # fmt: skip


@kind
def gradients_of_attention():
    def by_hand(q, k, v, scale=0.25):
        scores = q.float() @ k.float().mT * scale + torch.full((48, 48), -torch.inf, device=q.device).triu(1)
        return (scores.softmax(-1) @ v.float()).to(BF16)

    return (lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True)), [leaf(2, 2, 48, 16, dtype=BF16) for _ in "qkv"], {
        "right": by_hand,
        "wrong: the gradient of input 2": lambda q, k, v: by_hand(q, with_gradient(lambda g: g * 4)(k), v),
    }  # fmt: skip


def to_int8(x, rounding=torch.round, wide=True):
    x = x.float() if wide else x
    scale = x.abs().amax(-1, keepdim=True) / 127
    return rounding(x / scale).clamp(-127, 127).to(torch.int8), scale.float()


def with_one(outputs, change):
    outputs[0][3, 5] = change(outputs[0][3, 5])
    return outputs


@kind
def int8_codes():
    return to_int8, [torch.randn(64, 512, dtype=BF16)], {
        "right": lambda x: to_int8(x, lambda y: (y + 0.5).floor()),
        "wrong 1": lambda x: to_int8(x, torch.trunc),
        "wrong: output 1 at [3, 5]": lambda x: with_one(to_int8(x), lambda code: code // 2 + 9),
        "wrong 2": lambda x: to_int8(x, lambda y: y.to(BF16).round()),
    }  # fmt: skip


@kind
def int8_codes_from_bf16_arithmetic():
    return (lambda x: to_int8(x, wide=False)[0]), [torch.randn(64, 512, dtype=BF16)], {
        "right": lambda x: to_int8(x)[0],
        "imprecise|wrong": lambda x: to_int8(x, torch.trunc)[0],
        "wrong: [3, 5]": lambda x: with_one(to_int8(x), lambda code: code // 2 + 9)[0],
    }  # fmt: skip


@kind
def packed_codes():
    def pack(x, rounding=torch.round, first=0):
        codes = rounding(x.float() / (x.float().abs().amax(-1, keepdim=True) / 7)).to(torch.int8)
        return (codes[:, first::2] & 15) | (codes[:, 1 - first :: 2] << 4)

    return pack, [torch.randn(128, 256, dtype=BF16)], {
        "right": lambda x: pack(x, lambda y: (y + 0.5).floor()),
        "wrong": lambda x: pack(x, first=1),
    }  # fmt: skip


@kind
def codes_with_scales_of_two():
    def blocks(x, w, wide=False, rounding=torch.ceil):
        y = (x.float() * w.float() if wide else (x * w).float()).view(len(x), -1, 32)
        scale = rounding((y.abs().amax(-1, keepdim=True) / 448).log2()).exp2()
        return (y / scale).clamp(-448, 448).to(FP8), scale

    return blocks, [torch.randn(64, 512, dtype=BF16), torch.randn(512, dtype=BF16)], {
        "right": lambda x, w: blocks(x, w, wide=True),
        "wrong": lambda x, w: blocks(x, w, rounding=torch.floor),
    }  # fmt: skip


@kind
def a_product_of_codes():
    def product(x, w, rounding=torch.round):
        codes, scale = to_int8(x, rounding)
        return torch._int_mm(codes, w) * scale

    return product, [torch.randn(64, 256, dtype=BF16), torch.randint(-127, 127, (64, 256), dtype=torch.int8).T], {
        "right": lambda x, w: product(x, w, lambda y: (y + 0.5).floor()),
        "imprecise|wrong": lambda x, w: product(x, w, lambda y: y),
        "wrong: the output": lambda x, w: product(x, w, torch.round) * (torch.arange(64, device=x.device) < 63)[:, None],
    }  # fmt: skip


@kind
def codes_that_are_widened_again():
    def fake(x, rounding=torch.round):
        codes, scale = to_int8(x, rounding)
        return codes * scale

    return fake, [torch.randn(64, 512, dtype=BF16)], {
        "right": lambda x: fake(x, lambda y: (y + 0.5).floor()),
        "imprecise|wrong": lambda x: x.float(),
    }  # fmt: skip


@kind
def a_product_with_scales_for_rows():
    def dequantised(a, b, rows, columns):
        return (a.float() @ b.float().T * rows * columns).to(BF16)

    inputs = [
        torch.randn(64, 128).to(FP8),
        torch.randn(48, 128).to(FP8),
        torch.rand(64, 1) + 0.5,
        torch.rand(1, 48) + 0.5,
    ]
    return (lambda a, b, rows, columns: torch._scaled_mm(a, b.T, rows, columns, out_dtype=BF16)), inputs, {
        "right": dequantised,
        "wrong": lambda a, b, rows, columns: dequantised(a, b, rows, columns.flip(1)),
    }  # fmt: skip


@kind
def a_grouped_product():
    def loop(x, w, ends, order=(0, 1, 2)):
        return torch.cat([part @ w[n].T for n, part in zip(order, x.tensor_split(ends[:-1].cpu().long()), strict=True)])

    inputs = [
        torch.randn(64, 96, dtype=BF16),
        torch.randn(3, 32, 96, dtype=BF16),
        torch.tensor([16, 48, 64], dtype=torch.int32),
    ]
    return (lambda x, w, ends: torch._grouped_mm(x, w.mT, offs=ends)), inputs, {
        "right": loop,
        "wrong": lambda *given: loop(*given, order=(0, 1, 1)),
    }  # fmt: skip


@kind
def a_router():
    def route(x, w, wide=False, change=lambda chosen: chosen):
        shares = (x.float() @ w.float() if wide else x @ w).softmax(-1)
        chosen = change(shares.topk(4).indices)
        shares = shares.gather(-1, chosen)
        return (shares / shares.sum(-1, keepdim=True)).to(BF16), chosen.int()

    return route, [torch.randn(512, 64, dtype=BF16), torch.randn(64, 64, dtype=BF16) / 8], {
        "right": lambda x, w: route(x, w, wide=True),
        "wrong 1": lambda x, w: route(x, w, change=lambda chosen: chosen[:, [0, 1, 2, 2]]),
        "wrong 2": lambda x, w: route(x, w, change=lambda chosen: chosen.flip(1)),
        "wrong 3": lambda x, w: (route(x, w, wide=True)[0] * 1.05, route(x, w, wide=True)[1]),
    }  # fmt: skip


@kind
def many_experts():
    def mix(x, router, experts, k=6):
        shares, chosen = (x @ router).softmax(-1).topk(k)
        return (experts[chosen] * shares[..., None]).sum(1) * x

    return mix, [torch.randn(512, 64, dtype=BF16), torch.randn(64, 128, dtype=BF16) / 8, torch.randn(128, 64, dtype=BF16)], {
        "right": lambda *given: mix(*(each.float() for each in given)).to(BF16),
        "wrong 1": lambda *given: mix(*given, k=5),
        "wrong 2": lambda *given: mix(*given) * 1.04,
    }  # fmt: skip


@kind
def the_first_of_a_sort():
    return (lambda x: x.argsort(descending=True)[:, :16]), [torch.randn(64, 1000, dtype=BF16)], {
        "right": lambda x: 999 - x.flip(1).sort(descending=True, stable=True).indices[:, :16],
        "wrong": lambda x: x.argsort(descending=True)[:, 1:17],
    }  # fmt: skip


@kind
def a_stable_sort():
    return (lambda n: n.sort(stable=True).indices), [torch.randint(8, (200,))], {
        "right": lambda n: (n * 200 + torch.arange(200, device=n.device)).argsort(),
        "wrong": lambda n: (n * 200 - torch.arange(200, device=n.device)).argsort(),
    }  # fmt: skip


@kind
def values_in_any_order():
    return (lambda x: x.topk(8, sorted=False).values), [torch.randn(64, 300)], {
        "right": lambda x: x.topk(8).values.flip(1),
        "wrong": lambda x: x.topk(9).values[:, 1:],
    }  # fmt: skip


@kind
def a_threshold():
    def keep(x, test=torch.ge):
        y = x.softmax(1)
        return y * test(y, y.topk(5).values[:, -1:])

    return keep, [torch.randn(64, 100)], {"right": lambda x: keep(x + 1), "wrong": lambda x: keep(x, torch.gt)}


@kind
def a_threshold_that_is_computed():
    def above(x, factor):
        return x > x.square().sum(1, keepdim=True) * factor

    return (lambda x: above(x, 0.001)), [torch.randn(256, 512, dtype=BF16)], {
        "right": lambda x: x > (x * 0.1).square().sum(1, keepdim=True) * 0.1,
        "wrong": lambda x: above(x, 0.0012),
    }  # fmt: skip


@kind
def ones_and_zeros_among_the_inputs():
    return (lambda x, w, b, scale: F.layer_norm(x, (96,), w, b) * scale), [torch.randn(8, 96), torch.ones(96), torch.zeros(96), torch.tensor(1.0)], {
        "right": lambda x, w, b, scale: (F.layer_norm(x, (96,)) * w + b) * scale,
        "wrong 1": lambda x, w, b, scale: (F.layer_norm(x, (96,)) + b) * scale,
        "wrong 2": lambda x, w, b, scale: F.layer_norm(x, (96,)) * w * scale,
        "wrong 3": lambda x, w, b, scale: F.layer_norm(x, (96,), w, b),
    }  # fmt: skip


@kind
def python_floats():
    def only_for_ones(x, y, alpha, scales):
        assert alpha == scales["beta"] == 1
        return x + y

    return (lambda x, y, alpha, scales: alpha * x + scales["beta"] * y + scales["shift"]), [torch.randn(8, 96), torch.randn(8, 96), 1.0, {"beta": 1.0, "shift": 0.0}], {
        "right": lambda x, y, alpha, scales: torch.add(alpha * x, y, alpha=scales["beta"]),
        "right 2": only_for_ones,
        "wrong: Python floats": lambda x, y, alpha, scales: x + scales["beta"] * y,
        "wrong 2": lambda x, y, alpha, scales: alpha * x + y,
        "wrong 3": lambda x, y, alpha, scales: scales["beta"] * x + alpha * y,
    }  # fmt: skip


@kind
def integer_inputs():
    def read(cache, table, zero, mask):
        return (cache[table].float() - zero) * mask

    inputs = [
        torch.randint(99, (16, 32), dtype=torch.int8),
        torch.arange(8),
        torch.zeros(32, dtype=torch.int8),
        torch.ones(8, 32, dtype=torch.bool),
    ]
    first = []
    return read, inputs, {
        "right": lambda cache, table, zero, mask: read(cache.index_select(0, table), slice(8), zero, mask),
        "wrong: another order": lambda cache, table, zero, mask: read(cache, slice(8), zero, mask),
        "wrong 1": lambda cache, table, zero, mask: read(cache, table, 0, mask),
        "wrong 2": lambda cache, table, zero, mask: read(cache, table, zero, 1),
        "wrong: new values": lambda cache, *rest: read(first.append(cache.clone()) or first[0], *rest),
    }  # fmt: skip


@kind
def offsets_and_masks_may_be_relied_on():
    return (lambda x, mask, ends: (x * mask)[: int(ends[2])]), [torch.randn(16, 16), torch.ones(16, 16, dtype=torch.bool).tril(), torch.tensor([0, 3, 9, 12, 16])], {
        "right": lambda x, mask, ends: x.tril()[:9] + x[:9] * 0,
    }  # fmt: skip


@kind
def statistics_that_start_as_ones_and_zeros():
    reference = module(lambda self, x: self.norm(x), norm=nn.BatchNorm1d(80)).eval()

    def by_hand(norm, x, mean=True):
        return (x - norm.running_mean * mean) * (norm.running_var + 1e-5).rsqrt() * norm.weight + norm.bias

    return reference, [torch.randn(64, 80)], {
        "right 1": like(reference, lambda self, x: by_hand(self.norm, x)),
        "right 2": module(lambda self, x: by_hand(self.renamed, x), renamed=nn.BatchNorm1d(80)),
        "right 3": lambda x: by_hand(reference.norm, x),
        "wrong 1": like(reference, lambda self, x: by_hand(self.norm, x, mean=False)),
        "wrong 2": lambda x: x * (1 + 1e-5) ** -0.5,
        "unclear: initial weights": module(lambda self, x: x * self.both[0] * (1 + 1e-5) ** -0.5 + self.both[1], both=nn.Parameter(torch.tensor([[1.0], [0.0]]).repeat(1, 80))),
    }  # fmt: skip


@kind
def a_buffer_that_is_replaced():
    def averaging(keep):
        def forward(self, x):
            self.mean = keep * self.mean + 0.1 * x.mean(0)
            return x * 2

        return module(forward, mean=nn.Buffer(torch.zeros(80)))

    return averaging(0.9), [torch.randn(8, 80)], {"right": averaging(0.9), "wrong: mean": averaging(1), "wrong: has no mean": lambda x: x * 2}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Layer:
    keys: torch.Tensor


@kind
def a_cache_inside_a_module():
    def storing(store):
        def forward(self, x):
            store(self.cache.keys, x)
            return x * 2

        return module(forward, cache=Layer(torch.zeros(8, 80)))

    return storing(lambda keys, x: keys[3].copy_(x)), [torch.randn(80)], {
        "right": storing(lambda keys, x: keys.select(0, 3).copy_(x)),
        "wrong: cache.keys at [3": storing(lambda keys, x: None),
        "wrong: cache.keys at [0": storing(lambda keys, x: keys.zero_()[3].copy_(x)),
    }  # fmt: skip


@kind
def gradients_of_a_change_in_place():
    return (lambda x, w: x.mul_(3).sin() * w), [leaf(8, 64), leaf(64)], {
        "right": lambda x, w: w * x.add_(x, alpha=2).sin(),
        "wrong: the gradient of input 1": lambda x, w: with_gradient(lambda g: g / 3)(x.mul_(3)).sin() * w,
    }  # fmt: skip


@kind
def objects():
    def append(x, cache, step=1, join=lambda old, x: torch.cat([old, x])):
        cache.layers[0] = Layer(join(cache.layers[0].keys, x))
        cache.length += step
        return x * 2

    return append, [torch.randn(2, 40), SimpleNamespace(layers=[Layer(torch.randn(3, 40))], length=3, name="made up")], {
        "right": lambda x, cache: append(x, cache, join=lambda old, x: torch.vstack([old, x])),
        "wrong: .length": lambda x, cache: append(x, cache, step=0),
        "wrong: .layers[0].keys": lambda x, cache: append(x, cache, join=lambda old, x: torch.cat([old * 0, x])),
    }  # fmt: skip


@kind
def writes_beside_a_buffer():
    def beyond(x, out, size, stride):
        out.as_strided(size, stride).zero_()
        out.copy_(x)

    return (lambda x, out: out.copy_(x)), [torch.randn(8, 50), torch.zeros(8, 64)[:, :50]], {
        "right": lambda x, out: beyond(x, out, (8, 50), (64, 1)),
        "wrong: between the elements of input 2": lambda x, out: beyond(x, out, (7, 51), (64, 1)),
        "wrong: past the end of input 2": lambda x, out: beyond(x, out, (9, 50), (64, 1)),
    }  # fmt: skip


@kind
def dropout():
    def other_draws(x, p=0.2, scale=1.25):
        return x * (torch.rand(x.numel() + 7, device=x.device)[7:].view_as(x) >= p) * scale

    fixed = torch.rand(64, 256) >= 0.2
    return (lambda x: F.dropout(x.exp(), 0.2)), [torch.randn(64, 256)], {
        "right": lambda x: F.dropout(torch.ones_like(x), 0.2) * x.exp(),
        "imprecise": lambda x: F.dropout(x.exp(), 0.2).half().float(),
        "unclear: draws otherwise": lambda x: other_draws(x.exp()),
        "wrong 1": lambda x: other_draws(x.exp(), scale=1),
        "wrong 2": lambda x: other_draws(x.exp(), 0.5, 2),
        "wrong 3": torch.exp,
        "wrong: every seed": lambda x: x.exp() * fixed * 1.25,
        "wrong: it returned": lambda x: other_draws(x.exp())[1:],
    }  # fmt: skip


@kind
def gradients_of_dropout_in_bf16():
    return (lambda x: F.dropout(x.tanh(), 0.2)), [leaf(64, 256, dtype=BF16)], {
        "right": lambda x: F.dropout(x.float().tanh().to(BF16), 0.2),
        "wrong: the gradient": lambda x: F.dropout(with_gradient(lambda g: g * 0.8)(x).tanh(), 0.2),
    }  # fmt: skip


@kind
def a_seed_among_the_inputs():
    def drop(x, seed, scale=2):
        return x * torch.empty_like(x).bernoulli_(0.5, generator=torch.Generator(x.device).manual_seed(seed)) * scale

    return drop, [torch.randn(64, 256), 7], {
        "right": lambda x, seed: drop(x * 2, seed, 1),
        "unclear: draws otherwise": lambda x, seed: drop(x, seed + 1),
        "wrong": lambda x, seed: drop(x, seed + 1, 1),
    }  # fmt: skip


@kind
def a_small_update_in_bf16():
    return (lambda p, g: p.sub_(g, alpha=0.002)), [torch.randn(64, 256, dtype=BF16) for _ in "pg"], {
        "right": lambda p, g: p.copy_(p.float() - 0.002 * g.float()),
        "wrong 1": lambda p, g: None,
        "wrong 2": lambda p, g: p.add_(g, alpha=0.002),
    }  # fmt: skip


@kind
def one_row_of_a_large_cache():
    def store(cache, row, scale=3):
        cache[5] = row * scale

    return store, [torch.randn(512, 128, dtype=BF16), torch.randn(128, dtype=BF16) / 3], {
        "right": lambda cache, row: store(cache, row.float()),
        "wrong: written part": lambda cache, row: store(cache, row, 3.1),
    }  # fmt: skip


@kind
def weights_that_are_trained():
    def remembering(self, x):
        old = vars(self).setdefault("old", [self.layer.weight.detach().clone()])[0]
        return F.linear(x, old + (self.layer.weight - self.layer.weight.detach()), self.layer.bias)

    reference = module(lambda self, x: self.layer(x), layer=nn.Linear(32, 80))
    return reference, [leaf(8, 32)], {"wrong: once its weights have been updated": like(reference, remembering)}


@kind
def sampling():
    return (lambda x: x.softmax(1).multinomial(1)), [torch.randn(256, 50) * 2], {
        "right": lambda x: x.log_softmax(1).exp().multinomial(1),
        "unclear": lambda x: (x - torch.rand_like(x.T.contiguous()).T.log().neg().log()).argmax(1, keepdim=True),
        "wrong": lambda x: x.argmax(1, keepdim=True),
    }  # fmt: skip


@kind
def a_reference_that_proves_nothing():
    return (
        (lambda x: x * 0),
        [torch.randn(8, 8)],
        {"unclear": torch.zeros_like, "wrong: it returned": lambda x: x[0] * 0},
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", KINDS)
def test_each_candidate_gets_the_verdict_in_its_name(name, device):
    with torch.device(device):
        reference, inputs, candidates = KINDS[name]()
    mistakes = []
    for label, candidate in candidates.items():
        verdicts, _, reason = label.partition(": ")
        row = bench(candidate, *inputs, reference=reference)
        if row.verdict not in verdicts.split()[0].split("|") or reason not in row.reason:
            mistakes.append(f"{label} -> {row}")
    assert not mistakes, "\n".join(mistakes)


def test_bench_is_true_only_if_right_and_passes_keywords():
    x = torch.randn(8, 64)
    assert bench(lambda x, *, by: x + by, x, by=x[0], reference=lambda x, by: by + x)
    assert not bench(torch.relu, x)
    with pytest.raises(AssertionError, match=r"wrong: the output\[0, \d+\] is"):
        assert bench(torch.softmax, x, dim=1, reference=torch.log_softmax)


def test_another_float_does_not_compile_a_candidate_again():
    graphs = []
    compiled = torch.compile(lambda x, scale: x * scale, backend=lambda graph, _: graphs.append(graph) or graph)
    assert bench(compiled, torch.randn(8, 96), 0.3, reference=torch.mul)
    assert len(graphs) == 1


def test_memory_is_measured_with_the_callers_own_floats(monkeypatch):
    def only_for_one(x, alpha):
        assert alpha == 1
        return x.clone()

    # As on a GPU, where measuring takes one more call.
    monkeypatch.setattr(ForwardCall, "_peak_bytes", lambda call: len(call._run()))
    assert bench(only_for_one, torch.randn(8, 96), 1.0, reference=torch.mul)


def test_only_declared_inputs_may_be_destroyed():
    def fused(logits, scale):
        return logits.mul_(scale).sum(1)

    inputs, reference = (torch.randn(64, 8), 2), lambda logits, scale: (logits * scale).sum(1)
    assert "changed input 1 (logits)" in bench(fused, *inputs, reference=reference).reason
    assert bench(fused, *inputs, reference=reference, may_destroy=["logits"])


def test_a_callers_module_is_left_as_it_was():
    ours, theirs = nn.BatchNorm1d(8), nn.BatchNorm1d(8)
    assert bench(ours, leaf(16, 8), reference=theirs)
    other, weight = nn.Linear(8, 8), nn.Linear(8, 8).weight
    other.weight.data.copy_(weight)
    assert bench(other, leaf(16, 8), reference=nn.Linear(8, 8)) and torch.equal(other.weight, weight)
    for each in (ours, theirs):
        torch.testing.assert_close(each.state_dict(), nn.BatchNorm1d(8).state_dict(), rtol=0, atol=0)
        assert each.weight.grad is None
