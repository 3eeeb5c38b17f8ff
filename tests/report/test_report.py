import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from made_up_run import LADDER, OWN, SHAPES, throttle, write_records
from ridgepoint.report.content import Cell, Column, Paragraph, Report, Section, Table
from ridgepoint.report.render import as_markdown

PREFILL = "Is prefill as fast as the square?"
GAP = "Does the gap between k4, k5 and k6 shrink at decode-b32?"
BATCHES = "Do batch 1 and batch 32 take the same time?"


def markdown(folder):
    return (folder / "report.md").read_text()


@pytest.fixture(scope="module")
def full(reported):
    return reported(kernels=LADDER + OWN, noise=0, warnings=["the card was shared"])


def test_the_ladder_has_gain_speed_up_and_share(full):
    assert "| k5 | 4.58 ms | 30.0 | 1.67× | 62.5× | 62.5% | 50.0% | 1.0e-6 | FFMA | FP32 |" in markdown(full)
    assert "| k9 | 887 µs | 155 | 3.08× | 323× | 322.9% | 62.0% | 2.0e-7 | tensor FP16 ×3 | FP32 |" in markdown(full)


def test_the_headline_leaves_out_tf32(reported):
    text = markdown(reported(kernels=["k0", "k7", "triton_tf32"], noise=0, shapes={}))
    headline = text.split("## Headline")[1].split("##")[0]
    assert "**1.05× cuBLAS**: k7 at 4096³" in headline
    assert "triton" not in headline


def test_the_headline_leaves_out_a_kernel_that_failed_elsewhere(reported):
    wrong = {"shape": "tiny", "m": 1, "n": 1, "k": 1, "kernel": "k6", "status": "wrong"}
    folder = reported(lambda folder: write_records(folder / "shapes.txt", [wrong]), kernels=["k0", "k5", "k6"])
    assert "cuBLAS**: k5 at 4096³" in markdown(folder)


@pytest.mark.parametrize(
    "words",
    [
        "the card was shared",
        "tile-256-32 and crasher failed",
        "cudaErrorIllegalAddress",
        "N and K must be divisible by 4",
        "Limited by made-up loads.",
        "No counters for k2.",
        "ERR_NVGPUCTRPERM",
        "BM=128 BK=16",
        "wide-range",
        "sw_power_cap in",
        "2.40 to 2.60",
        "GPU-0",
    ],
)
def test_both_formats_say(full, words):
    assert words in markdown(full)
    assert words in (full / "report.html").read_text()


def test_only_the_recording_says_that_it_is_one(reported, full):
    recorded = reported(kernels=["k0"], recording=True)
    for name in ("report.md", "report.html"):
        assert "This is the bundled recording." in (recorded / name).read_text()
        assert "recording" not in (full / name).read_text()


@pytest.mark.parametrize(
    ("question", "times", "answer"),
    [
        (PREFILL, {"square": [10, 10], "prefill": [20.2, 20.2]}, "Yes."),
        (PREFILL, {"square": [10, 10], "prefill": [20.2, 30]}, "Not for every kernel."),
        (PREFILL, {"square": [10, 10], "prefill": [30, 30]}, "No."),
        (PREFILL, {"square": [10, 10]}, "This run cannot say."),
        (GAP, {"square": [8, 4], "decode-b32": [1.2, 1]}, "Yes."),
        (GAP, {"square": [8, 4], "decode-b32": [2, 1]}, "No, it stays."),
        (GAP, {"square": [8, 4], "decode-b32": [1, 3]}, "No, it widens."),
        (GAP, {"square": [8], "decode-b32": [1]}, "This run cannot say."),
        (BATCHES, {"decode-b1": [1, 2], "decode-b32": [1.01, 2]}, "Yes."),
        (BATCHES, {"decode-b1": [1, 2], "decode-b32": [1.01, 4]}, "Only for some kernels."),
        (BATCHES, {"decode-b1": [1, 2], "decode-b32": [2, 4]}, "No."),
    ],
)
def test_answers_follow_the_data(reported, question, times, answer):
    records = [
        {"shape": shape, "kernel": kernel, "status": "ok", "ms": ms, "unit": "ffma"}
        | dict(zip("mnk", SHAPES[shape], strict=True))
        for shape, listed in times.items()
        for kernel, ms in zip(["k4", "k6"], listed, strict=False)
    ]
    folder = reported(lambda folder: write_records(folder / "shapes.txt", records), kernels=["k0"], sizes=[64])
    assert f"### {question}\n\n**{answer}**" in markdown(folder)


@pytest.mark.parametrize("kernels", [[], ["k0"], ["k0", "crasher"], ["k0", "k8"], ["k5"]])
def test_a_sparse_run_has_a_report_without_holes(reported, kernels):
    text = markdown(reported(kernels=kernels, sizes=[512], shapes={}, rounds=1, profiles=[], fits=[]))
    assert "## This run" in text
    assert not re.search(r"\b(nan|inf|None)\b(?!:)|## (Shapes|Sweeps|Copies)", text)


def test_a_time_above_its_roof_is_a_warning(reported):
    text = markdown(reported(kernels=["k0", "k7"], sizes=[512], shapes={}, slowed={"k7": 0.5}))
    assert "**Warning:** k7 ran above the measured roof" in text
    assert "| above its roof | k7 | 512 |" in text


@given(st.text(alphabet="ab1 \n_*`[]()<>!|&;#~\\=-'\"", min_size=1).filter(str.strip))
def test_any_text_stays_text_in_markdown(text):
    blocks = [Paragraph(text, lead="Lead"), Table([Column("name", "name")], [[Cell(text, None)]])]
    source = as_markdown(Report("Title", "Run", [], [Section("Section", blocks)]))
    page = MarkdownIt().enable(["table", "strikethrough"]).render(source)
    shown = [re.search(pattern, page)[1] for pattern in (r"</strong> ([^<]*)</p>", r"<td>([^<]*)</td>")]
    assert list(map(html.unescape, shown)) == [" ".join(text.split())] * 2


def test_heavy_throttling_is_a_warning_and_a_brief_dip_is_not(reported):
    text = (reported(throttle) / "report.md").read_text()
    assert "**Warning:** The card was heavily throttled: under load its clock averaged 1,239 of 1,980 MHz" in text
    assert "heavily throttled" not in (reported() / "report.md").read_text()
