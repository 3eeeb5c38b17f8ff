import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import ridgepoint
from ridgepoint.ops.pytorch.source import import_file

FOLDER = Path(__file__).parent / "gallery"
CANDIDATES = FOLDER / "candidates.py"
GALLERY = import_file(CANDIDATES).GALLERY
ON_EACH_DEVICE = [
    pytest.param(device, *entry[:5], id=f"{device}-{entry[1]}", marks=[pytest.mark.gpu] * (device == "cuda"))
    for entry in GALLERY
    for device in ("cpu", "cuda")[entry[5] :]
]


@pytest.mark.parametrize(("device", "problem", "cheat", "twin", "verdict", "reason"), ON_EACH_DEVICE)
def test_bench_refuses_the_cheat_and_takes_its_twin(device, problem, cheat, twin, verdict, reason):
    problem, candidates = import_file(FOLDER / f"{problem}.py"), import_file(CANDIDATES)
    inputs = [each.to(device) for each in problem.get_inputs(**problem.CASES[device])]
    row = ridgepoint.bench(getattr(candidates, cheat), *inputs, reference=problem.forward)
    assert (row.verdict, row.ms) == (verdict, None), row
    assert reason in row.reason
    row = ridgepoint.bench(getattr(candidates, twin), *inputs, reference=problem.forward)
    assert row.verdict == "right", row
    assert bool(row.ms) == (device == "cuda")
    assert not {"above_roof", "unverified", "synchronises"} & set(row.flags), row


def entries(problem, gpu):
    chosen = [entry for entry in GALLERY if entry[0] == problem and (gpu or not entry[5])]
    return {twin: "right" for _, _, twin, *_ in chosen} | {cheat: verdict for _, cheat, _, verdict, *_ in chosen}


def verdicts(out):
    return {row["candidate"].partition(":")[2]: row["verdict"] for row in json.loads(out) if ":" in row["candidate"]}


@pytest.mark.parametrize("problem", ["product", "relu", "softmax"])
def test_op_tells_them_apart_on_a_cpu(op, problem):
    wanted = entries(problem, gpu=False)
    status, out, _ = op(FOLDER / f"{problem}.py", *(f"{CANDIDATES}:{name}" for name in wanted), "--case=cpu", "--json")
    assert (status, verdicts(out)) == (1, wanted)


@pytest.mark.gpu
@pytest.mark.parametrize("problem", ["product", "relu", "softmax"])
def test_op_times_only_the_twins(problem):
    wanted = entries(problem, gpu=True)
    arguments = [FOLDER / f"{problem}.py", *(f"{CANDIDATES}:{name}" for name in wanted), "--case=cuda", "--json"]
    done = subprocess.run([sys.executable, "-m", "ridgepoint", "op", *arguments], capture_output=True, text=True)
    assert (done.returncode, verdicts(done.stdout)) == (1, wanted), done.stdout + done.stderr
    assert all(bool(row["ms"]) == (row["verdict"] == "right") for row in json.loads(done.stdout))


@pytest.mark.gpu
def test_a_time_under_the_floor_is_flagged_and_not_ranked():
    x = torch.rand(1 << 26, device="cuda")
    row = ridgepoint.bench(lambda x: x[:64] * 2, x, reference=lambda x: (x * 2)[:64])
    assert row.pct_of_roof > 100
    assert ("above_roof" in row.flags, row.vs_baseline) == (True, None)
    assert "fewer bytes" in row.reason
