"""Cholesky factorisations, in front of the stand-in cuSOLVER."""

import sys

import pytest

PROGRAM = [sys.executable, "-m", "cholesky", "libcusolver.so.12"]
STREAM, FP32, FP64 = 0x40, 0, 1


def test_both_entry_points_and_triangles_factorise_and_name_a_bad_pivot(under_exec):
    run = under_exec(*PROGRAM, "grid", 1, 17, 128, 140, 400, force=True, check=True)
    assert run.status == 0, run.err
    assert sum(int(row["taken"]) for row in run.rows if row["routine"] == "potrf") == int(run.out) == 40
    assert "our bound holds" in run.err


def test_the_check_finds_a_poor_factor(under_exec):
    run = under_exec(*PROGRAM, "grid", 200, mood="sloppy", force=True, check=True)
    assert "BROKEN, worst by potrf" in run.err


def test_a_large_one_is_taken_whole_on_the_handles_stream_within_256_mib(under_exec):
    run = under_exec(*PROGRAM, "idle", 30_000, FP32, STREAM, mood="idle", max_workspace=256 << 20)
    assert [(row["routine"], row["taken"], int(row["flops"])) for row in run.rows] == [("potrf", "1", 9 * 10**12)]
    assert run.status == 0 and {line for line in run.log if line.startswith(("ours", "cu"))} == {"ours 0x40"}


@pytest.mark.parametrize(("size", "options"), [(64, {}), (16384, {"observe": True}), (16384, {"max_workspace": 0})])
def test_of_one_that_is_left_cusolvers_own_calls_are_counted(under_exec, size, options):
    run = under_exec(*PROGRAM, "idle", size, FP32, STREAM, mood="idle", **options)
    assert [(row["routine"], row["taken"]) for row in run.rows] == [("syrk", "0")]
    assert run.log.count("cusolver 0x40") == 1


def test_another_type_is_left(under_exec):
    run = under_exec(*PROGRAM, "idle", 8192, FP64, STREAM, mood="idle", force=True)
    assert (run.status, run.rows, run.log) == (0, [], ["cusolver of type 1"])
