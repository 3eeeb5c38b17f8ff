"""All times here are made up."""

import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from ridgepoint.errors import RidgepointError
from ridgepoint.fixpipe import figure
from ridgepoint.fixpipe.outputs import choose_outputs

TIMES = "Test_ID,M,K,N,AIC_FixPipe_Time(us)\n=1,32,8,32,0.025\n2,64,8,160,0.125\n3,128,8,160,0.236111\n4,8,8,8,NA\n"


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr("ridgepoint.fixpipe.write.draw_roofline", lambda *_: None)


def test_the_latest_file_is_found_reported_and_drawn(save, ridgepoint):
    for name in ("1/perf_result_scenario2", "2/perf_result_scenario1", "2/perf_result_scenario11", "3/other"):
        save(TIMES, f"perf_data_{name}.csv")
    status, out, err = ridgepoint("fixpipe")
    assert (status, err.splitlines()[0]) == (0, "Using perf_data_2/perf_result_scenario11.csv")
    prefix = "perf_data_2_fixpipe_roofline"
    assert Path(f"{prefix}.txt").read_text() == out
    assert Path(f"{prefix}.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(f"{prefix}.csv")["test_id"].tolist() == ["'=1", "2", "3"]
    with Image.open(f"{prefix}.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_json_holds_the_rows_the_skipped_and_the_fit(save, ridgepoint, no_figures):
    status, out, _ = ridgepoint("fixpipe", "missing.csv", "-c", save(TIMES), "--fit", "--json")
    result = json.loads(out)
    assert (status, result["scenario"], result["peak_gbps"]) == (0, 1, 230.4)
    first = {"test_id": "=1", "bytes": 2048, "time_us": 0.025, "measured_gbps": 81.92, "theory_gbps": 102.4}
    assert {key: result["rows"][0][key] for key in first} == pytest.approx(first)
    assert result["skipped"] == [{"line": 5, "test_id": "4", "reason": "time is NA"}]
    assert result["avg_utilisation_pct"] == pytest.approx(80)
    assert (result["fit"]["head_cycles"], result["fit"]["bytes_per_cycle"]) == pytest.approx((25, 102.4), rel=1e-4)


def test_a_local_config_adds_a_scenario_and_a_head_of_zero_counts(save, ridgepoint, no_figures):
    save("fixpipe: {scenarios: {15: {parallel: 100, size: 0.5, head: 9, mhz: 1000}}}", "config.yaml")
    _, out, err = ridgepoint("fixpipe", save(TIMES), "--scenario", 15, "--head-overhead", 0, "--json")
    assert [row["theory_gbps"] for row in json.loads(out)["rows"]] == pytest.approx([50] * 3)
    assert "warning: the scenario asked for (15) contradicts the file's name" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no file matches"),
        (["absent.csv"], "absent.csv: no such file"),
        (["."], "is a folder"),
        (["scenario1.csv", "--head-overhead", "-1"], "head overhead"),
        (["scenario1.csv", "--head-overhead", "nan"], "head overhead"),
        (["scenario1.csv", "--fit"], "scenario1.csv: a fit needs at least two different sizes"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(save, ridgepoint, arguments, message):
    file = save(TIMES[: TIMES.index("2,64")], "scenario1.csv")
    status, out, err = ridgepoint("fixpipe", *arguments)
    assert (status, out, list(Path.cwd().iterdir())) == (1, "", [file])
    assert message in err


def test_no_output_replaces_measurements(save):
    file = save(TIMES, "run.1.csv")
    save(TIMES, "other.csv")
    assert choose_outputs(file, "run.1").csv == Path("run.1_table.csv")
    assert choose_outputs(file, "other").csv == Path("other_table.csv")
    assert choose_outputs(Path("a/b.csv"), "out/").png == Path("out/a_fixpipe_roofline.png")
    with pytest.raises(RidgepointError, match="another prefix"):
        choose_outputs(save(TIMES, "times.txt"), "times")


@pytest.mark.parametrize("count", [5, 500])
def test_the_figure_labels_few_tests_all_and_a_crowd_in_part(study_of, monkeypatch, count):
    drawn = {}
    monkeypatch.setattr(figure, "DPI", 30)
    monkeypatch.setattr(figure, "place_labels", lambda axes, labels: drawn.update(axes=axes, labels=labels))
    rows = [f"{n},64,8,{n},{(30 + n) / 1800}" for n in range(1, count)]
    figure.draw_roofline(Path("a.png"), Path("a.pdf"), study_of(*rows, "fast,32,8,32,0.004"))
    axes, texts = drawn["axes"], [label.text for label in drawn["labels"]]
    assert 5 <= len(texts) <= min(count, figure.LABELLED_IN_A_CROWD)
    assert "512.0 GB/s" in texts
    assert "[32,8,32], over 100%" in [text.get_text() for text in axes.get_legend().get_texts()]
    assert axes.get_ylim()[1] > 512
