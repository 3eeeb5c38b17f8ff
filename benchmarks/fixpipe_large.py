"""Time and memory of `ridgepoint fixpipe` on 100,000 made-up rows. Exits 1 if it misses 10 s or 500 MiB.

Usage: python benchmarks/fixpipe_large.py [FOLDER]    (with a folder, the figure stays there to be looked at)
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from usage import usage_of

ROWS = 100_000
MOST_SECONDS, MOST_MIB = 10, 500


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
    arguments = ("fixpipe", file.name, "-o", "large", *flags)
    seconds, cpu_seconds, mib = usage_of(*arguments, cwd=file.parent, stderr=subprocess.DEVNULL)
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
