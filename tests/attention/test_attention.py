"""ridgepoint.attention against float64, and against torch."""

import re
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import ridgepoint

torch = pytest.importorskip("torch")
pytest.importorskip("triton")
from ridgepoint.sdpa import choice, order, tilings  # noqa: E402

inputs = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "attention_inputs.py")))
sdpa = torch.nn.functional.scaled_dot_product_attention
pytestmark = pytest.mark.filterwarnings("error:ridgepoint.attention")

FULL_RANGE = {
    "logits of 100,000": [1, 1],
    "the same by channel, to 2^±30": [1, 1],
    "V's rows to 2^±30": [1, 1],
    "V × 1e30, dO × 1e−30": [1, 1],
    "a sink, e^12 ahead": [1, 0],
    "a sink, e^30 ahead": [1, 0],
}


def operands(device, queries=70, keys=70, heads=(2, 2), head=64, value_head=64, batch=1, **more):
    shapes = [(0, queries, head), (1, keys, head), (1, keys, value_head), (0, queries, value_head)]
    return inputs.Operands(*(torch.randn(batch, heads[side], *rest, device=device) for side, *rest in shapes), **more)


def skip_unless_served(device, head):
    if head > 64 and choice.card_of(torch.empty(0, device=device)).major != 9:
        pytest.skip("needs a Hopper GPU")


def assert_right(o, splits):
    results = inputs.results(ridgepoint.attention, o)
    assert len(splits) == 2
    for got, exact in zip(results, inputs.exact_results(o), strict=True):
        assert got.shape == exact.shape
        assert (got - exact).abs().max() <= 4e-6 * max(1, exact.abs().max())
    splits.clear()


@pytest.mark.parametrize("kind", inputs.KINDS)
def test_as_accurate_as_torch(device, kind, splits):
    # The CPU's kernel rounds to nearest, unlike the GPU's, and among few rows the worst is a matter of chance.
    shape, norm, row, floor = ((1, 8, 1024, 64), 1.5, 1.5, 1e-7) if device == "cuda" else ((1, 1, 140, 32), 2, 4, 7e-7)
    o = inputs.KINDS[kind](inputs.normal(*shape, causal=True, device=device))
    for theirs, ours in inputs.errors(o, sdpa, ridgepoint.attention):
        assert ours.norm <= norm * max(theirs.norm, floor)
        assert ours.worst_row <= row * max(theirs.worst_row, floor)
    assert [int(state[0]) for state in splits] == FULL_RANGE.get(kind, [0, 0])


@pytest.mark.parametrize("kind", ["normal", "V's rows to 2^±30"])
def test_gradients_do_not_inherit_the_rounding_of_the_log_sum_exp(device, kind):
    from ridgepoint.sdpa import launch

    o = inputs.KINDS[kind](operands(device, causal=True))
    out, lse = launch.forward(o.q, o.k, o.v, None, True, None)
    found = launch.backward(o.grad, o.q, o.k, o.v, None, out, lse.half().float(), True, None, False)
    for got, exact in zip(found[:3], inputs.exact_results(o)[1:], strict=True):
        assert inputs.error(got, exact) < 2e-6


@pytest.mark.gpu
@pytest.mark.parametrize("channel", [0, -1])
@pytest.mark.parametrize("head", [64, 128])
def test_a_sink_in_the_keys_errs_by_the_rounding_of_its_logit(device, head, channel, splits):
    skip_unless_served(device, head)
    o = inputs.sink_in_keys(inputs.normal(1, 8, 1024, head, causal=True), channel)
    ulp_of_30 = 2.0**-19
    assert all(ours.norm <= 4 * ulp_of_30 for (ours,) in inputs.errors(o, ridgepoint.attention))
    assert [int(state[0]) for state in splits] == [1, 0]


@pytest.mark.gpu
@pytest.mark.parametrize("head", [48, 64, 128])
@pytest.mark.parametrize("kind", ["a sink", "Q and K × 10"])
def test_as_accurate_as_torch_wherever_an_outlier_channel_lies(device, kind, head, either_kernel):
    skip_unless_served(device, head)
    for channel in range(0, head, 8):
        draws = (inputs.normal(2, 16, 1024, head, causal=draw % 2 == 1) for draw in range(12))
        found = inputs.errors_by_draw((inputs.BY_CHANNEL[kind](o, channel) for o in draws), sdpa, ridgepoint.attention)
        theirs, ours = inputs.pooled(found).unbind(1)
        assert (ours <= 1.5 * theirs).all(), (channel, ours / theirs)


@pytest.mark.gpu
def test_a_key_with_all_the_weight_returns_its_value(device):
    skip_unless_served(device, 128)
    o = inputs.KINDS["one key each"](inputs.normal(2, 16, 1024, 128, causal=True))
    theirs, ours = inputs.errors(o, sdpa, ridgepoint.attention)[0]
    assert ours.norm <= theirs.norm
    assert ours.worst_row <= 1.5 * theirs.worst_row


@pytest.mark.parametrize("span", [32, 64, 128])
def test_channels_keep_their_span_and_the_first_and_last_are_summed_last(span):
    for width in range(1, 257):
        own = order.span_of(width, span)
        groups = [order.order_of_groups(width, own) >> 4 * place & 15 for place in range(own // 8)]
        assert sorted(groups) == list(range(own // 8))
        assert {0, (width - 1) % own // 8} <= set(groups[-2:])


@pytest.mark.parametrize(("head", "value_head"), [(32, 32), (96, 96), (192, 128), (256, 48)])
def test_what_memory_held_before_changes_no_bit(device, head, value_head, monkeypatch):
    from ridgepoint.sdpa import launch, layouts, replay

    skip_unless_served(device, head)
    o, found = operands(device, 40, 150, head=head, value_head=value_head, causal=True), []
    o.v[0, 0] *= 2.0**60
    for stale in (0, 255):  # NaN in any type of float

        def filled(make, stale=stale):
            return lambda *args: (x := make(*args), x.untyped_storage().fill_(stale))[0]

        with monkeypatch.context() as patch:
            patch.setattr(replay.Recorder, "empty", filled(replay.Recorder.empty))
            patch.setattr(layouts, "by_token", filled(layouts.by_token))
            launch._recordings.cache_clear()
            found.append(inputs.results(ridgepoint.attention, o))
    assert all(map(torch.equal, *found))


def test_weights_below_the_normal_range_count(device):
    o = operands(device, mask=torch.zeros(1, 70, device=device))
    o.mask[0, 0] = -86
    got, exact = (each[3][..., 0, :] for each in (inputs.results(ridgepoint.attention, o), inputs.exact_results(o)))
    assert inputs.error(got, exact) < 1e-4


@pytest.mark.parametrize("lost", ["token", "channel"])
@pytest.mark.parametrize(("tokens", "head"), [(100, 40), (100, 96), (137, 96)])
def test_the_guard_finds_a_line_of_which_just_over_a_quarter_is_tiny(device, tokens, head, lost, splits):
    o = operands(device, tokens, tokens, (1, 1), head, head)
    ridgepoint.attention(o.q, o.k, o.v)
    line = o.k[0, 0, -1] if lost == "token" else o.k[0, 0, tokens // 128 * 128 :, 0]
    line[-(len(line) // 4 + 2) :] = 2.0**-20
    ridgepoint.attention(o.q, o.k, o.v)
    assert [int(state[0]) for state in splits] == [0, 1]


@pytest.mark.gpu
@pytest.mark.parametrize("head", [64, 128])
@pytest.mark.parametrize("kind", inputs.KINDS)
def test_a_short_forward_pass_needs_no_guard(short, kind, head, splits):
    o = inputs.KINDS[kind](inputs.normal(40, 16, 150, head, causal=True))
    for theirs, ours in inputs.errors(o, sdpa, ridgepoint.attention):
        assert ours.norm <= 1.5 * max(theirs.norm, 1e-7)
    assert not splits[0].any()


@pytest.mark.gpu
def test_a_short_forward_pass_takes_rows_that_are_not_aligned(short, splits):
    o = operands("cuda", 150, 150, head=70, value_head=9)
    for factor in (1, 2):  # the second call is replayed
        q, k, v = factor * o.q, o.k.mT.contiguous().mT, factor * o.v
        assert inputs.error(ridgepoint.attention(q, k, v), sdpa(q.double(), k.double(), v.double())) < 2e-6
    assert len(splits) == 2 and not splits[0].any()


@pytest.mark.parametrize(
    ("queries", "keys", "causal", "width", "expected"),
    [
        (197, 197, False, 64, True),
        (4096, 77, False, 40, True),
        (384, 384, True, 64, True),
        (384, 384, False, 64, False),
        (256, 256, False, 128, False),
        (512, 512, False, 256, True),
        (1024, 1024, False, 256, False),
    ],
)
def test_which_calls_are_short(queries, keys, causal, width, expected):
    assert tilings.is_short(queries, keys, causal, width) == expected


@pytest.mark.parametrize(("head", "value_head"), [(64, 64), (128, 128), (192, 128), (256, 256), (70, 9), (64, 256)])
def test_only_some_heads_need_the_full_range(device, head, value_head, splits):
    skip_unless_served(device, max(head, value_head))
    batch, queries, keys = (24, 300, 450) if device == "cuda" else (1, 135, 200)
    o = operands(device, queries, keys, (4, 2), head, value_head, batch, causal=True)
    o.q[::3, 2:] *= 2.0**60
    o.k[::3, 1] *= 2.0**-60
    for got, exact in zip(inputs.results(ridgepoint.attention, o), inputs.exact_results(o), strict=True):
        assert ((got - exact).abs().amax((2, 3)) <= 4e-6 * exact.abs().amax((2, 3))).all()
    assert [int(state[0]) for state in splits] == [1, 1]


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(2, 8, 1024, 128), (1, 8, 512, 256)])
def test_wide_heads_of_one_sign(device, shape):
    o = inputs.KINDS["all positive"](inputs.normal(*shape, causal=True))
    assert all(ours.norm <= 1.5 * theirs.norm for theirs, ours in inputs.errors(o, sdpa, ridgepoint.attention))


@pytest.mark.parametrize(
    ("major", "shape", "backward", "reason"),
    [
        (9, (2, 16, 4096, 256), True, ""),
        (9, (64, 16, 256, 256), False, "too small to gain"),
        (9, (256, 16, 128, 66), False, ""),
        (9, (256, 16, 128, 66), True, "too small to gain"),
        (9, (2, 16, 4096, 320), False, "heads over 256"),
        (9, (4096, 16, 49, 64), False, "too small to gain"),
        (9, (1, 12, 512, 64), False, "too small to gain"),
        (8, (2, 16, 4096, 128), False, ""),
        (8, (2, 16, 4096, 128), True, "heads over 64"),
        (7, (2, 16, 4096, 64), False, "not an NVIDIA card from Ampere on"),
    ],
)
def test_cards_and_sizes(major, shape, backward, reason, monkeypatch):
    monkeypatch.setattr(choice, "card_of", lambda _: SimpleNamespace(major=major, multi_processor_count=132))
    q = torch.empty(shape, device="meta")
    assert choice.refusal(q, q, q, None, 0.0, False, None, backward, force=False) == reason


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (3, 200), (257, 5), (129, 191), (200, 330)])
def test_any_lengths(device, queries, keys, causal, splits):
    assert_right(operands(device, queries, keys, (1, 1), causal=causal), splits)


@pytest.mark.parametrize(
    ("head", "value_head"), [(5, 3), (32, 32), (96, 96), (128, 40), (192, 128), (256, 48), (256, 256)]
)
def test_any_widths(device, head, value_head, splits):
    skip_unless_served(device, head)
    o = operands(device, 40, 40, (1, 1), head, value_head, causal=True)
    assert_right(o, splits)
    assert_right(replace(o, q=o.q * 2.0**60, k=o.k * 2.0**-60, v=o.v * 2.0**60), splits)


def test_grouped_queries_and_strided_views(device, splits):
    o = operands(device, heads=(4, 2), batch=2, causal=True)
    assert_right(o, splits)
    broadcast = replace(o, v=o.v[:1].expand_as(o.v), grad=o.grad[:1, :1, :1, :1].expand_as(o.grad))
    for factor in (1, 2.0**60):
        by_token = (o.q * factor).transpose(1, 2).contiguous().transpose(1, 2)
        assert_right(replace(broadcast, q=by_token, k=(o.k / factor).mT.contiguous().mT), splits)


@pytest.mark.parametrize("shape", [(2, 2, 33, 70), (1, 2, 33, 70), (33, 71), (2, 1, 1, 71)])
def test_masks_and_biases(device, shape, splits):
    o, bias = operands(device, 33, shape[-1], batch=2), torch.randn(shape, device=device)
    assert_right(replace(o, mask=bias > 0), splits)
    assert_right(replace(o, mask=bias.masked_fill(bias < -1, -torch.inf)), splits)


@pytest.mark.parametrize(("leading", "mask"), [((), ()), ((3,), (3,)), ((2, 2, 1), (2, 1, 1))])
def test_other_numbers_of_dimensions(device, leading, mask, splits):
    q, k, v = torch.randn(3, *leading, 20, 64, device=device)
    bias = torch.randn(*mask, 20, 20, device=device)
    out = ridgepoint.attention(q, k, v, bias, scale=0.3)
    assert splits and out.is_contiguous()
    torch.testing.assert_close(out, sdpa(q, k, v, bias, scale=0.3))


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
@pytest.mark.parametrize("name", ["q", "k", "v", "grad"])
def test_inf_and_nan_reach_what_depends_on_them(device, name, value):
    o = operands(device, 40, 40)
    getattr(o, name)[0, 1, 7, 3] = value
    for got, exact in zip(inputs.results(ridgepoint.attention, o), inputs.exact_results(o), strict=True):
        assert torch.equal(got.isfinite(), exact.isfinite())
        assert (got - exact)[exact.isfinite()].abs().max() < 1e-5


@pytest.mark.parametrize("low", [-1e9, torch.finfo(torch.float32).min])
def test_padding_by_a_large_bias_spoils_no_other_row(device, low):
    o = operands(device, mask=torch.zeros(70, 70, device=device))
    o.mask[:, :40], o.mask[:40], o.grad[:, :, :40] = low, low, 0
    got, exact = inputs.results(ridgepoint.attention, o), inputs.exact_results(o)
    assert got[0].isfinite().all()
    for each, wanted in zip([got[0][:, :, 40:], *got[1:]], [exact[0][:, :, 40:], *exact[1:]], strict=True):
        assert (each - wanted).abs().max() < 1e-5


def test_a_second_derivative(device, splits):
    def penalty_gradient(attention, x):
        x = x.detach().requires_grad_()
        (first,) = torch.autograd.grad(attention(x, x, x, is_causal=True).square().sum(), x, create_graph=True)
        return torch.autograd.grad(first.square().sum(), x)[0]

    x = torch.randn(2, 20, 64, device=device) / 2
    exact = penalty_gradient(sdpa, x.double())
    assert (penalty_gradient(ridgepoint.attention, x) - exact).norm() < 1e-5 * exact.norm()
    assert splits


def test_compiled(device, splits):
    o = operands(device, heads=(4, 2), mask=torch.randn(70, 70, device=device))
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(
        lambda *args, **options: ridgepoint.attention(*args, **options), fullgraph=True, backend=backend, dynamic=True
    )
    for got, eager in zip(inputs.results(compiled, o), inputs.results(ridgepoint.attention, o), strict=True):
        torch.testing.assert_close(got, eager)
    assert len(splits) == 4


def test_the_rest_goes_to_torch(device, splits):
    q, k, v = torch.randn(3, 2, 2, 8, 16, device=device)
    for call in (
        lambda f: f(q.double(), k.double(), v.double()),
        lambda f: f(q, k, v, dropout_p=0.5),
        lambda f: f(q, k, v, scale=-1.0),
        lambda f: f(q, k[:1], v[:1]),
        lambda f: f(q[:, :, :0], k, v),
        lambda f: torch.vmap(f)(q, k, v),
    ):
        found = [(torch.manual_seed(1), call(f))[1] for f in (ridgepoint.attention, sdpa)]
        assert torch.equal(*found)
    assert not splits


def test_bad_calls_get_torchs_error(device):
    q, k, v = torch.randn(3, 2, 4, 8, 16, device=device)
    for call in (
        lambda f: f(q, k[..., :8], v),
        lambda f: f(q, k[:, :2], v[:, :2]),
        lambda f: f(q, k[:, :3], v[:, :3], enable_gqa=True),
        lambda f: f(q, k.double(), v),
        lambda f: f(q, k, v, q[..., :5]),
        lambda f: f(q, k, v, q[..., :8].long()),
        lambda f: f(q[0, 0, 0], k[0, 0, 0], v[0, 0, 0]),
        lambda f: f(q, k, v, is_causal=1),
        lambda f: f(q, None, v),
    ):
        with pytest.raises(Exception) as theirs:
            call(sdpa)
        with pytest.raises(theirs.type, match=re.escape(str(theirs.value))):
            call(ridgepoint.attention)


@pytest.mark.parametrize("failing", ["forward", "backward"])
def test_a_failed_compile_leaves_the_pass_to_torch(device, failing, monkeypatch):
    monkeypatch.setattr(f"ridgepoint.sdpa.launch.{failing}", lambda *_: 1 / 0)
    o = operands(device, 20, 20)
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        results = inputs.results(ridgepoint.attention, o)
    torch.testing.assert_close(results, inputs.results(sdpa, o))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["normal", "V's rows to 2^±30"])
def test_a_graph_gives_the_same_bits_without_waiting(kind):
    o = inputs.normal(2, 16, 1500, 64, True)
    other = inputs.KINDS[kind](inputs.normal(2, 16, 1500, 64, True))
    torch.cuda.set_sync_debug_mode("error")
    try:
        eager = inputs.results(ridgepoint.attention, other)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = inputs.results(ridgepoint.attention, o)
    for name in ("q", "k", "v", "grad"):
        getattr(o, name).copy_(getattr(other, name))
    for _ in range(10):
        graph.replay()
        assert all(map(torch.equal, captured, eager))


@pytest.mark.gpu
def test_a_replayed_call_uses_its_own_tensors():
    first = inputs.normal(2, 16, 1200, 64)
    inputs.results(ridgepoint.attention, replace(first, k=first.q, v=first.q))
    ridgepoint.attention(first.q, first.q, first.q, scale=0.2)
    for o in (first, inputs.normal(2, 16, 1200, 64)):
        torch.testing.assert_close(inputs.results(ridgepoint.attention, o), inputs.results(sdpa, o))
        torch.testing.assert_close(ridgepoint.attention(o.q, o.k, o.v, scale=0.2), sdpa(o.q, o.k, o.v, scale=0.2))


@pytest.mark.gpu
def test_memory_grows_with_the_tokens():
    o = inputs.normal(1, 2, 32768, 64)
    o = replace(o, k=o.k[:, :1], v=o.v[:, :1], mask=torch.rand(1, 32768, device="cuda") > 0.1)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    inputs.results(ridgepoint.attention, o)
    assert torch.cuda.max_memory_allocated() - before < 12 * o.q.nbytes
