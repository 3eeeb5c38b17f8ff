"""Time `all` from the bundled recording in an empty folder, and a second `all` after it.

python benchmarks/from_recording.py [REPEATS]
"""

import os
import statistics
import subprocess
import sys
import tempfile

from usage import Usage, usage_of

RUNS = ("first all", "second all")


def timed_all(folder: str) -> Usage:
    """On a busy machine, the CPU time is the better guide."""
    return usage_of("run", "all", cwd=folder, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, stderr=subprocess.DEVNULL)


def main(repeats: int = 3) -> None:
    times: dict[str, list[Usage]] = {name: [] for name in RUNS}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            for taken in times.values():
                taken.append(timed_all(folder))
    print(f"medians of {repeats}; {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for name, taken in times.items():
        wall, cpu, _ = map(statistics.median, zip(*taken, strict=True))
        print(f"{name:<11} {wall:5.1f} s wall  {cpu:5.1f} s CPU")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
