"""Take the sizes and shapes through a second run, and print how far the ratios to cuBLAS moved.

Run it in the work folder of a finished run, on that run's GPU. The second run is made in a scratch folder, and
arguments go to its Snakemake.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

TABLE = "results/bench_median.csv"
STEADY_MS = 0.3
SHOWN = 5


def ratios(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / TABLE, dtype={"shape": str})
    return table[table["kernel"] != "k0"].set_index(["shape", "kernel"])[["ms", "vs_cublas"]]


def main() -> None:
    first = ratios(Path())
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "config.yaml").write_text("source: measure\n")  # never the bundled recording
        subprocess.run([sys.executable, "-m", "ridgepoint", "run", TABLE, *sys.argv[1:]], cwd=scratch, check=True)
        table = first.assign(again=ratios(Path(scratch))["vs_cublas"]).dropna()
    table["moved_pct"] = (100 * (table["again"] / table["vs_cublas"] - 1)).abs()
    steady = table["ms"] * table["vs_cublas"].clip(upper=1) >= STEADY_MS
    for title, rows in {
        f"The kernel and cuBLAS both take {STEADY_MS} ms or more": table[steady],
        "One of them takes less": table[~steady],
    }.items():
        moved = rows["moved_pct"]
        print(f"{title}: {len(rows)} ratios moved by {moved.max():.2f}% at most, and {moved.median():.2f}% typically")
        print(f"{rows.nlargest(SHOWN, 'moved_pct').to_string(float_format='{:.4g}'.format)}\n")


if __name__ == "__main__":
    main()
