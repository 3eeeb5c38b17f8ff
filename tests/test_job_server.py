"""A job that is handed to the server behaves as its own command would."""

import os
import signal
import subprocess
import sys

import pytest

from ridgepoint.core.job_server import ADDRESS
from standins import plain_environment, wait_for_end_of

PROGRAM = """
import os, sys, time
from ridgepoint.core import job_server

def main():
    print(os.getpid(), os.getppid(), os.environ.get("WORD"), flush=True)
    exec(sys.argv[2])

if sys.argv[1] == "workflow":
    job_server.start([sys.executable, __file__, "serve"], dict(os.environ))
    print(os.environ[job_server.ADDRESS], flush=True)
    sys.stdin.read()
elif sys.argv[1] == "serve":
    job_server.serve(int(sys.argv[2]), lambda argv: 1 / 0, main)
else:
    job_server.hand_over()
    main()
"""


@pytest.fixture
def workflow(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    program, pipes = [sys.executable, tmp_path / "program.py"], {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*program, "workflow"], stdin=subprocess.PIPE, env=plain_environment(), **pipes) as process:
        process.address = process.stdout.readline().strip()
        environment = plain_environment() | {ADDRESS: process.address, "WORD": "mine"}
        process.job = lambda code: subprocess.Popen([*program, "job", code], env=environment)
        yield process


@pytest.mark.parametrize(
    ("code", "status"), [("", 0), ("sys.exit(3)", 3), ("1 / 0", 1), ("os.kill(os.getpid(), 9)", 137)]
)
def test_it_is_forked_with_its_commands_environment_and_gives_its_status(workflow, code, status):
    command = workflow.job(code)
    pid, _, word = workflow.stdout.readline().split()
    assert (command.wait(), word) == (status, "mine")
    assert int(pid) != command.pid


def test_jobs_run_side_by_side_and_each_ends_with_its_command(workflow):
    slow = workflow.job("time.sleep(600)")
    pid = int(workflow.stdout.readline().split()[0])
    assert workflow.job("").wait() == 0
    slow.kill()
    slow.wait()
    wait_for_end_of([pid])


def test_a_command_whose_server_is_killed_says_so(workflow, capfd):
    command = workflow.job("time.sleep(600)")
    pid, server = map(int, workflow.stdout.readline().split()[:2])
    os.kill(server, signal.SIGKILL)
    try:
        assert command.wait(60) == 1
    finally:
        os.kill(pid, signal.SIGKILL)
    assert "run the same command again" in capfd.readouterr().err


def test_the_server_ends_with_a_killed_workflow_and_a_command_then_works_alone(workflow, capfd):
    workflow.job("").wait()
    server = int(workflow.stdout.readline().split()[1])
    workflow.kill()
    wait_for_end_of([server])
    assert not os.path.lexists(workflow.address)
    command = workflow.job("")
    assert command.wait() == 0
    assert capfd.readouterr().out.split()[0] == str(command.pid)
