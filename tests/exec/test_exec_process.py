"""The command line, and the command's streams, environment, signals and ending."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from ridgepoint.api.exec import environment
from ridgepoint.build.preload import front_library
from ridgepoint.build.toolchain import find_toolchain
from ridgepoint.cli.exec import parse_bytes
from ridgepoint.core.assets import PACKAGE
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.tools import find_tool

pytestmark = pytest.mark.skipif(not find_tool("nvcc"), reason="needs CUDA's headers")

EXEC = [sys.executable, "-m", "ridgepoint", "exec"]
# Prints each signal's number, until SIGUSR2.
LISTENER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGUSR2:
    print(int(number), flush=True)
"""


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent), prepend=os.pathsep)
    monkeypatch.delenv("LD_PRELOAD", raising=False)


def listener():
    def hear_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*EXEC, "-q", sys.executable, "-c", LISTENER]
    return subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0, preexec_fn=hear_interrupts)


def test_streams_arguments_open_files_and_status_are_the_commands(tmp_path):
    script = 'cat; printf "%s|" "$@"; echo err >&2; echo more >/dev/fd/$0; yes | head -0; exit 7'
    with (tmp_path / "more").open("w") as more:
        command = [*EXEC, "--", "sh", "-c", script, str(more.fileno()), "--quiet", "--", "a b", b"\xff"]
        run = subprocess.run(command, input=b"in\0", capture_output=True, pass_fds=[more.fileno()])
    assert (run.returncode, run.stdout) == (7, b"in\0--quiet|--|a b|\xff|")
    assert run.stderr == b"err\nridgepoint: saw no cuBLAS call and took nothing: no NVIDIA GPU is visible\n"
    assert (tmp_path / "more").read_text() == "more\n"


@pytest.mark.parametrize("name", ["INT", "KILL", "PIPE"])
def test_a_command_that_dies_of_a_signal_is_seen_to(name, tmp_path):
    code = f"import signal as s; n = s.SIG{name}; n == s.SIGKILL or s.signal(n, s.SIG_DFL); s.raise_signal(n)"
    run = subprocess.run([*EXEC, "--trace", tmp_path / "new" / "t.csv", sys.executable, "-c", code])
    assert run.returncode == -signal.Signals[f"SIG{name}"]
    assert (tmp_path / "new" / "t.csv").read_text().startswith("dtype,layout")


def test_a_signal_arrives_once_whether_it_is_sent_to_us_or_to_the_group():
    with listener() as process:
        process.stdout.readline()
        for send, number in [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]:
            send(process.pid, number)
            assert int(process.stdout.readline()) == number
        process.send_signal(signal.SIGUSR2)
        assert (process.stdout.read(), process.wait()) == (b"", 0)


def test_two_signals_that_are_pending_together_arrive_once_each():
    with listener() as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        os.killpg(process.pid, signal.SIGINT)
        process.send_signal(signal.SIGTERM)
        assert int(process.stdout.readline()) == signal.SIGINT
        process.send_signal(signal.SIGCONT)
        assert int(process.stdout.readline()) == signal.SIGTERM
        process.send_signal(signal.SIGUSR2)
        assert (process.stdout.read(), process.wait()) == (b"", 0)


def test_a_signal_to_every_process_of_our_name_reaches_the_command():
    with listener() as process:
        process.stdout.readline()
        ours = psutil.Process(process.pid)
        for each in [child for child in ours.children() if child.cmdline() == ours.cmdline()] + [ours]:
            each.terminate()
        select.select([process.stdout], [], [], 60)
        process.send_signal(signal.SIGUSR2)
        assert int(process.stdout.read()) == signal.SIGTERM


def test_the_command_does_not_outlive_a_kill():
    with listener() as process:
        command = psutil.Process(int(process.stdout.readline()))
        process.kill()
        assert process.stdout.read() == b""  # which ends only when the command has
    assert not command.is_running() or command.status() != psutil.STATUS_SLEEPING


def test_a_hangup_that_nohup_ignores_stays_ignored():
    run = subprocess.run(["nohup", *EXEC, "sh", "-c", "kill -HUP $$ $PPID; exit 4"], capture_output=True)
    assert run.returncode == 4


def test_a_command_that_cannot_run_ends_as_in_a_shell(ridgepoint, tmp_path):
    assert ridgepoint("exec", "--", "no-such-program")[0] == 127
    assert ridgepoint("exec", "--", tmp_path)[0] == 126


@pytest.mark.parametrize(
    ("text", "status"), [(b'test "$1" = "a b" && exit 9\n', 9), (b"#!/no/such/shell\n", 127), (b"\x7fELF\0\0", 126)]
)
def test_a_file_is_run_as_a_shell_would_and_no_other_program_is_needed(ridgepoint, tmp_path, monkeypatch, text, status):
    (tmp_path / "job").write_bytes(text)
    (tmp_path / "job").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert ridgepoint("exec", "job", "a b")[0] == status


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--print-env true",
        "--print-env --check",
        "--observe --check true",
        "--json true",
        "--max-workspace -1 true",
    ],
)
def test_bad_usage(ridgepoint, words):
    assert ridgepoint("exec", *words.split())[0] == 2


def test_a_trace_that_cannot_be_written_stops_the_command_from_starting(ridgepoint, tmp_path):
    status, _, err = ridgepoint("exec", "--trace", tmp_path, "touch", tmp_path / "ran")
    assert status == 1 and str(tmp_path) in err and not (tmp_path / "ran").exists()


def test_sizes_as_people_write_them():
    sizes = {"0": 0, "4096": 4096, "512M": 2**29, "512 mb": 2**29, "1.5GiB": 3 * 2**29, "2k": 2048}
    assert {text: parse_bytes(text) for text in sizes} == sizes


def test_printed_variables_keep_another_preload_and_do_not_pile_up(ridgepoint, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6 /old/libridgepoint_exec.so")
    variables = json.loads(ridgepoint("exec", "--print-env", "--json", "--max-workspace", "1K")[1])
    assert variables["LD_PRELOAD"] == f"libm.so.6:{front_library(find_toolchain())}"
    assert variables["RIDGEPOINT_EXEC_MAX_WORKSPACE"] == "1024"


def test_printed_variables_load_the_library_from_a_folder_with_an_odd_name(ridgepoint, monkeypatch, tmp_path):
    folder = shutil.copytree(front_library(find_toolchain()).parent, tmp_path / "Ann's (cache)")
    monkeypatch.setattr(environment, "front_library", lambda toolchain: folder / "libridgepoint_exec.so")
    script = ridgepoint("exec", "--print-env")[1] + "cat /proc/self/maps"
    assert str(folder) in subprocess.check_output(["sh", "-c", script], text=True)


def test_the_library_shows_a_program_only_nvidias_names():
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", front_library(find_toolchain())], text=True)
    assert {name[:6] for name in symbols.split()} == {"cublas", "cusolv"}


@pytest.mark.parametrize(
    ("card", "why"),
    [
        ({"capability": (7, 5), "name": "T4"}, "needs an Ampere or newer GPU, such as an A100, and this is T4"),
        ({"capability": (9, 0), "newest_cuda": 11, "driver": "520"}, "driver 520 cannot run"),
    ],
)
def test_an_unsupported_gpu_is_named(monkeypatch, card, why):
    monkeypatch.setattr(environment, "find_card", lambda: SimpleNamespace(**card))
    setup = environment.prepare(environment.Options())
    assert why in setup.obstacle and setup.variables["RIDGEPOINT_EXEC_KERNELS"] == ""


def test_without_a_toolkit_the_command_runs_as_it_is_but_cannot_be_traced(ridgepoint, monkeypatch, tmp_path):
    def missing():
        raise RidgepointError("nvcc was not found")

    monkeypatch.setattr(environment, "find_toolchain", missing)
    assert ridgepoint("exec", "sh", "-c", 'test -z "$LD_PRELOAD" && exit 5')[0] == 5
    assert "cannot be traced: nvcc was not found" in ridgepoint("exec", "--trace", tmp_path / "t.csv", "true")[2]
