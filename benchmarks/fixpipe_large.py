"""Time and memory of `ridgepoint fixpipe` on 100,000 made-up rows. Exits 1 if it misses 10 s or 500 MiB.

Usage: python benchmarks/fixpipe_large.py [FOLDER]    (with a folder, the figure stays there to be looked at)
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = 100_000
MOST_SECONDS, MOST_MIB = 10, 500
MAXRSS_PER_MIB = 1 << 20 if sys.platform == "darwin" else 1 << 10


def write_rows(path: Path) -> None:
    chance = random.Random(0)
    with path.open("w") as file:
        file.write("Test_ID,M,K,N,Shape,AIC_FixPipe_Time(us),Cycle,Bandwidth(GB/s)\n")
        for test in range(1, ROWS + 1):
            m, k, n = (chance.randint(8, 256) for _ in range(3))
            cycles = (20 + m * n / 64) * chance.lognormvariate(0.08, 0.03)
            time_us = cycles / 1800
            file.write(f"{test},{m},{k},{n},{m}_{k}_{n},{time_us:.6f},{cycles:.2f},{m * n / time_us / 500:.3f}\n")


def within_target(file: Path, flags: list[str]) -> bool:
    start = time.perf_counter()
    command = [sys.executable, "-m", "ridgepoint", "fixpipe", file.name, "-o", "large", *flags]
    process = subprocess.Popen(command, cwd=file.parent, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, mib = time.perf_counter() - start, usage.ru_maxrss / MAXRSS_PER_MIB
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    print(f"{' '.join(flags) or 'no flags':<14}{seconds:5.1f} s ({cpu_seconds:.1f} s of CPU), {mib:.0f} MiB")
    return seconds <= MOST_SECONDS and mib <= MOST_MIB


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(sys.argv[1] if sys.argv[1:] else scratch, "made_up_scenario1.csv")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_rows(file)
        results = [within_target(file, flags) for flags in ([], ["--fit"], ["--fit", "--json"])]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
