"""What the preloaded library takes and leaves, in front of the stand-in cuBLAS."""

import sys

import pytest

LARGE = {"m": 1024, "n": 2048, "k": 1024}
LT = {"entry": "cublasLtMatmul"}
EX = {"entry": "cublasGemmEx"}


def test_every_entry_point_agrees_with_cublas_on_the_grid(under_exec):
    run = under_exec(sys.executable, "-m", "grid", "libcublas.so.13", 81, 0, 1, 2, 5, 9, 18, force=True, check=True)
    assert run.status == 0, run.err
    assert sum(int(row["taken"]) for row in run.rows) == int(run.out) > 300
    assert "our bound holds" in run.err


def test_each_call_that_is_not_ours_goes_to_cublas_once_with_its_reason(calls):
    cases = [
        (EX | {"type": 14}, "bf16", "not FP32"),
        (LT | {"type": 2}, "fp16", "not FP32"),
        ({"entry": "cublasDgemm_v2"}, "fp64", "not FP32"),
        ({"math": 3}, "tf32", "TF32 allowed"),
        ({"math": 3 | 16}, "tf32", "TF32 allowed"),
        (EX | {"math": 3}, "tf32", "TF32 allowed"),
        (EX | {"compute": 77}, "tf32", "TF32 allowed"),
        (LT | {"compute": 77}, "tf32", "TF32 allowed"),
        ({"math": 2}, "fp32", "pedantic FP32 asked for"),
        (EX | {"compute": 69}, "fp32", "pedantic FP32 asked for"),
        (EX | {"compute": 74}, "fp32", "another compute type"),
        ({"math": 1}, "fp32", "another compute type"),
        (EX | {"algorithm": 5}, "fp32", "an algorithm chosen by number"),
        ({"entry": "cublasSgemmBatched_64", "batch": 2}, "fp32", "a batch of pointers"),
        ({"pointer_mode": 1}, "fp32", "alpha or beta on the device"),
        (LT | {"pointer_mode": 2}, "fp32", "alpha or beta on the device"),
        (LT | {"epilogue": 36}, "fp32", "an epilogue that we lack"),
        (LT | {"epilogue": 4, "by_rows": "abc"}, "fp32", "an epilogue that we lack"),
        (LT | {"epilogue": 4, "batch": 2, "attributes": {10: 64}}, "fp32", "an epilogue that we lack"),
        (LT | {"epilogue": 4, "attributes": {26: 2}}, "fp32", "an epilogue that we lack"),
        (LT | {"attributes": {17: 4096}}, "fp32", "an epilogue that we lack"),
        (LT | {"attributes": {6: 0}}, "fp32", "a layout that we lack"),
        ({"entry": "cublasSgemmStridedBatched", "batch": 2, "shared": "c"}, "fp32", "a layout that we lack"),
        ({"alpha": 0}, "fp32", "nothing to multiply"),
        ({"m": 64, "n": 64}, "fp32", "no gain at this size"),
    ]
    run = calls(*(LARGE | fields | {"k": 1000 + index} for index, (fields, *_) in enumerate(cases)), mood="idle")
    rows = sorted(run.rows, key=lambda row: row["k"])
    assert [(row["dtype"], row["reason"]) for row in rows] == [case[1:] for case in cases]
    assert {(row["calls"], row["taken"]) for row in rows} == {("1", "0")}
    assert run.log == ["cublas13 (nil)"] * len(cases)


def test_what_torch_and_cupy_call_is_taken_on_its_stream_with_no_synchronisation(calls):
    kinds = [{"math": 16}, EX | {"algorithm": 99}, LT | {"epilogue": 4}]
    run = calls(*(LARGE | fields | {"stream": 0x50} for fields in kinds), mood="idle")
    assert run.log == ["keep 32 MiB", *["allocate 0x50", "ours 0x50", "free 0x50"] * 3]


def test_small_products_stay_with_cublas(calls):
    run = calls(*({"m": side, "n": side, "k": side} for side in (64, 256, 512, 1024, 4096)), mood="idle")
    assert {row["m"] for row in run.rows if row["taken"] == "1"} == {"1024", "4096"}


@pytest.mark.parametrize(
    ("mood", "options", "reason"),
    [
        ("slow", {}, "no gain at this size"),
        ("ampere", {}, "no supported GPU"),
        ("full", {}, "no memory for the workspace"),
        ("declines", {}, "our kernels declined"),
        ("fails", {}, "our launch failed"),
        ("", {"max_workspace": 4 * 2048 * 1024 - 1}, "workspace over --max-workspace"),
        ("", {"observe": True}, "only observing"),
    ],
)
def test_a_product_that_we_cannot_do_better_falls_back(calls, mood, options, reason):
    run = calls(LARGE, mood=f"idle {mood}", **options)
    assert (run.statuses, run.log[-1], run.rows[0]["reason"]) == ([0], "cublas13 (nil)", reason)
    assert f"Left to cuBLAS: {reason} (1, with 100.0%)" in run.err


def test_a_failed_launch_that_may_have_changed_c_is_an_error(calls):
    run = calls(LARGE | {"beta": 1}, mood="idle fails")
    assert run.statuses == [13] and not any("cublas" in line for line in run.log)


@pytest.mark.parametrize(("override", "math", "taken"), [("0", 3, "1"), ("1", 0, "0")])
def test_nvidias_override_outranks_the_programs_choice(calls, monkeypatch, override, math, taken):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", override)
    assert calls(LARGE | {"math": math}, mood="idle").rows[0]["taken"] == taken


def test_the_pool_keeps_each_streams_largest_workspace(calls):
    needs = [(1, 64), (1, 32), (1, 128), (3, 32), (1, 64)]
    run = calls(*(LARGE | {"stream": stream, "n": 256 * mib} for stream, mib in needs), mood="idle")
    assert [line for line in run.log if "keep" in line] == ["keep 64 MiB", "keep 128 MiB", "keep 160 MiB"]


def test_check_samples_calls_and_skips_captured_ones(calls):
    run = calls(*[{"beta": 0.5}] * 9, {"k": 9, "stream": 0xCA}, force=True, check=True)
    assert run.status == 0 and "checked 4 products against float64" in run.err
    assert "ours 0xca" in run.log and "synchronise 0xca" not in run.log


def test_check_fails_a_run_whose_products_are_only_as_good_as_tf32(calls):
    run = calls({"m": 20, "n": 30, "k": 400, "tb": 1}, mood="sloppy", force=True, check=True, quiet=True)
    assert (run.statuses, run.status) == ([0], 1)
    assert "BROKEN, worst by TN 30×20×400" in run.err


@pytest.mark.parametrize("force", [False, True])
def test_each_module_reaches_the_cublas_that_it_loaded(under_exec, force):
    code = "import ctypes; m = [ctypes.CDLL(f'module{v}.so') for v in (12, 13)]; print([x.multiply() for x in m * 2])"
    run = under_exec(sys.executable, "-c", code, force=force)
    assert run.out == "[111, 111, 111, 111]\n"
    assert run.rows[0]["taken"] == ("4" if force else "0")


def test_cuda_12s_entry_points_agree_too(under_exec):
    run = under_exec(sys.executable, "-m", "grid", "libcublas.so.12", 9, 3, 4, force=True)
    assert sum(int(row["taken"]) for row in run.rows) == int(run.out) > 30


def test_a_linked_program_is_served_and_keeps_its_status(under_exec, standins):
    run = under_exec(standins / "program", force=True)
    assert (run.status, run.rows[0]["taken"]) == (111, "1")
