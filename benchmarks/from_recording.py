"""Time `all` from the bundled recording in an empty folder, and a second `all` after it.

python benchmarks/from_recording.py [REPEATS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

TARGETS_S = {"first all": 30, "second all": 5}


def timed_all(folder: str) -> tuple[float, float]:
    """Wall and CPU seconds. On a busy machine, the CPU time is the better guide."""
    command = [sys.executable, "-m", "ridgepoint", "run", "all"]
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, cwd=folder, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, check=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu


def main(repeats: int = 3) -> None:
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in TARGETS_S}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            for taken in times.values():
                taken.append(timed_all(folder))
    print(f"medians of {repeats}; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for name, taken in times.items():
        wall, cpu = map(statistics.median, zip(*taken, strict=True))
        print(f"{name:<11} {wall:5.1f} s wall  {cpu:5.1f} s CPU  (target {TARGETS_S[name]} s)")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
