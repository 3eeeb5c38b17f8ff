"""ridgepoint.attention beside torch's default FP32 attention: the tables of docs/attention.md. Needs a GPU."""

import argparse
import random
import statistics
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product

import torch
from attention_inputs import (
    BY_CHANNEL,
    KINDS,
    Operands,
    errors,
    errors_by_draw,
    from_training,
    normal,
    pooled,
    sink_in_keys,
)
from torch.nn.functional import scaled_dot_product_attention

import ridgepoint

SIDES = (scaled_dot_product_attention, ridgepoint.attention)
# The guard refuses the first kind before the fast kernel runs, and the second only after it has.
REFUSED = (KINDS["V's rows to 2^±30"], sink_in_keys)
Cases = Iterable[tuple[str, Operands]]


def milliseconds(call: Callable[[], object], total: float) -> float:
    """The best of three runs of calls back to back, each of about `total` ms. The host's time counts if longer."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    calls, means = 1, []
    for _ in range(4):
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        means.append(start.elapsed_time(end) / calls)
        calls = max(1, round(total / means[-1]))
    return min(means[1:])


def both_passes(attention: Callable[..., torch.Tensor], o: Operands, total: float) -> tuple[float, float]:
    leaves = [x.detach().requires_grad_() for x in (o.q, o.k, o.v)]
    mask = o.mask.detach().requires_grad_(o.learnt) if o.mask is not None else None

    def forward() -> torch.Tensor:
        return attention(*leaves, mask, is_causal=o.causal, enable_gqa=o.q.shape[1] != o.k.shape[1])

    out, wanted = forward(), [x for x in (*leaves, mask) if x is not None and x.requires_grad]
    backward = milliseconds(lambda: torch.autograd.grad(out, wanted, o.grad, retain_graph=True), total)
    return milliseconds(forward, total), backward


def named(batch: int, heads: int, tokens: int, head: int, causal: bool = False) -> tuple[str, Operands]:
    name = f"{batch} × {heads} × {tokens:,} × {head}{', causal' if causal else ''}"
    return name, normal(batch, heads, tokens, head, causal)


def long_sequences() -> Cases:
    for batch, tokens in ((2, 1500), (2, 4096), (2, 16384)):
        yield from (named(batch, 16, tokens, head, causal) for head in (64, 128) for causal in (False, True))


def other_shapes() -> Cases:
    yield from (named(32768 // tokens, 16, tokens, head) for head in (64, 128) for tokens in (128, 256, 512))
    yield from (named(256, 16, 128, head, True) for head in (64, 128))
    yield from (named(2, 16, 2048, head) for head in (32, 96, 256))
    for name, o in (named(256, 4, 256, 32), named(8, 16, 1024, 64), named(8, 16, 1024, 128)):
        yield f"{name}, a learnt bias", KINDS["a learnt bias"](o)
    name, o = named(8, 16, 1500, 64)
    yield f"{name}, padded keys", replace(o, mask=torch.rand_like(o.k[:, :1, None, :, 0]) > 0.1)
    name, o = named(2, 16, 2048, 128, True)
    yield f"{name}, 4 heads of keys", replace(o, k=o.k[:, :4], v=o.v[:, :4])


def tuned_shapes() -> Cases:
    shapes = [*product((2048, 512, 128), (64, 128)), (2048, 256)]
    for (tokens, head), causal in product(shapes, (False, True)):
        yield named(2 if tokens > 512 else 32768 // tokens, 16, tokens, head, causal)


def random_shapes() -> Cases:
    """Lengths and widths that nothing was tuned to."""
    rng = random.Random(0)
    for _ in range(40):
        head = rng.choice((32, 64, 80, 96, 128, 160, 192, 256))
        tokens = round((384 if head > 128 else 65) ** (share := rng.random()) * 4096 ** (1 - share))
        yield named(max(2, 16384 // tokens // (1 + tokens // 1024)), 16, tokens, head, rng.random() < 0.5)


def unusual_shapes() -> Cases:
    """Values of another width, and rows that are not aligned."""
    for batch, tokens in ((2, 2048), (64, 512)):
        for head, value_head in ((128, 64), (192, 64), (64, 256), (66, 66)):
            (name, o), values = named(batch, 16, tokens, head), normal(batch, 16, tokens, value_head)
            yield f"{name}, values of {value_head}", replace(o, v=values.v, grad=values.grad)
        for name, o in (named(batch, 16, tokens, head) for head in (128, 256)):
            yield f"{name}, dO transposed", replace(o, grad=o.grad.mT.contiguous().mT)


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n| --- |{' ---: |' * (len(columns) - 1)}")


def speed(cases: Cases, total: float) -> None:
    heading("batch × heads × tokens × head", "forward: torch", "ours", "gain", "backward: torch", "ours", "gain")
    gains = []
    for name, operands in cases:
        passes = list(zip(*(both_passes(side, operands, total) for side in SIDES), strict=True))
        gains.append([theirs / ours for theirs, ours in passes])
        cells = (f"{theirs:.2f} ms | {ours:.2f} | {theirs / ours:.2f}×" for theirs, ours in passes)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    means = (f" | | {statistics.geometric_mean(each):.2f}×" for each in zip(*gains, strict=True))
    print(f"| geometric mean | {' | '.join(means)} |")


def refused(cases: Cases, total: float) -> None:
    """The gains on normal operands, and on the worse of the kinds that the guard refuses."""
    heading("batch × heads × tokens × head", "forward: normal", "refused", "backward: normal", "refused")
    rows = []
    for name, operands in cases:
        gains = []
        for kind in (KINDS["normal"], *REFUSED):
            theirs, ours = (both_passes(side, kind(operands), total) for side in SIDES)
            gains.append([a / b for a, b in zip(theirs, ours, strict=True)])
        rows.append([gain for plain, *others in zip(*gains, strict=True) for gain in (plain, min(others))])
        print(f"| {name} | {' | '.join(f'{gain:.2f}×' for gain in rows[-1])} |", flush=True)
    for name, summary in (("geometric mean", statistics.geometric_mean), ("lowest", min)):
        print(f"| {name} | {' | '.join(f'{summary(column):.2f}×' for column in zip(*rows, strict=True))} |")


def accuracy() -> None:
    """Each cell is the worst over the output and the gradients, both widths, and causal or not."""
    heading("operands", "our error over torch's: norm", "worst row", "mean signed error: ours", "torch's")
    shapes = [(2, 16, 1500, head, causal) for head in (64, 128) for causal in (False, True)]
    further = {"logits of 100": lambda o: replace(o, q=o.q * 10, k=o.k * 10)}  # all of some keys' weights are subnormal
    kinds = {name: map(kind, (normal(*shape) for shape in shapes)) for name, kind in (KINDS | further).items()}
    for name, cases in {**kinds, "from a training run": from_training()}.items():
        found = [
            (ours.norm / theirs.norm, ours.worst_row / theirs.worst_row, ours.signed, theirs.signed)
            for operands in cases
            for theirs, ours in errors(operands, *SIDES)
        ]
        worst = [max(column, key=abs) for column in zip(*found, strict=True)]
        print("| {} | {:.2f} | {:.2f} | {:+.1e} | {:+.1e} |".format(name, *worst), flush=True)


def shuffled(kept: int) -> Callable[..., torch.Tensor]:
    """torch's attention with all other channels of Q and K in another order: as accurate, but rounded otherwise."""

    def attention(q: torch.Tensor, k: torch.Tensor, *rest: torch.Tensor | None, **options: bool) -> torch.Tensor:
        order = [channel for channel in torch.randperm(q.shape[-1]).tolist() if channel != kept]
        order.insert(kept, kept)
        return scaled_dot_product_attention(q[..., order], k[..., order], *rest, **options)

    return attention


def accuracy_by_channel() -> None:
    """Each cell is the worst over the results, the widths, and a place for the outlier in every 8 channels."""
    columns = ("norm", "worst row", "one draw's norm", "its worst row")
    heading("one channel makes", "over torch's error", *columns)
    for name, kind in BY_CHANNEL.items():
        found = []
        for head, channel in ((width, at) for width in (64, 128) for at in range(0, width, 8)):
            cases = (kind(normal(2, 16, 1500, head, draw % 2 == 1), channel) for draw in range(12))
            by_draw = errors_by_draw(cases, *SIDES, shuffled(channel))
            ratios = [(x[:, 1:] / x[:, :1]).flatten(2).amax(2) for x in (pooled(by_draw), by_draw)]
            found.append(torch.cat(ratios))
        for side, worst in zip(("ours", "torch's, shuffled"), torch.stack(found).amax(0).T.tolist(), strict=True):
            print("| {} | {} | {:.2f} | {:.2f} | {:.2f} | {:.2f} |".format(name, side, *worst), flush=True)


def main() -> None:
    tables: dict[str, Callable[[float], None]] = {
        "long": lambda total: speed(long_sequences(), total),
        "other": lambda total: speed(other_shapes(), total),
        "refused": lambda total: refused(tuned_shapes(), total),
        "random": lambda total: refused(random_shapes(), total),
        "unusual": lambda total: refused(unusual_shapes(), total),
        "accuracy": lambda _: accuracy(),
        "channels": lambda _: accuracy_by_channel(),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    parser.add_argument("--ms", type=float, default=30, help="of each timing")
    options = parser.parse_args()
    torch.manual_seed(0)
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for name in options.only:
        tables[name](options.ms)


if __name__ == "__main__":
    main()
