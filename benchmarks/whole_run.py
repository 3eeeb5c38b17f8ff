"""Wall time and host memory of `snakemake --cores 1 all`. Run it in a fresh clone, on a machine with a GPU."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

PERIOD_S = 0.2


def resident_bytes(root: psutil.Process) -> int:
    """Of the whole process tree. Shared libraries count once for each process, so this errs high."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


def main() -> None:
    start, peak = time.perf_counter(), 0
    workflow = subprocess.Popen([sys.executable, "-m", "snakemake", "--cores", "1", "all"])
    root = psutil.Process(workflow.pid)
    while workflow.poll() is None:
        peak = max(peak, resident_bytes(root))
        time.sleep(PERIOD_S)
    print(f"{time.perf_counter() - start:.0f} s, {peak / 2**30:.2f} GiB at the peak")
    sys.exit(workflow.returncode)


if __name__ == "__main__":
    main()
