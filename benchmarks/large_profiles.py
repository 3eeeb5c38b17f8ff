"""Time and memory of `ridgepoint sass` on a 200 MB dump and `ridgepoint roofline` on 10,000 launches, all made up.

Each also runs at a quarter and half of that size, to show the growth. Exits 1 if any run takes over 30 s or 1 GiB.
Usage: python benchmarks/large_profiles.py
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from usage import Usage, usage_of

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from made_up_profile import details_page, raw_page, roofline_launch

OPCODES = ["FFMA"] * 8 + ["LDS.128", "LDG.E.128.CONSTANT", "@!P0 STG.E", "IMAD.WIDE", "BAR.SYNC", "@P1 BRA"]
# A raw page of `--set roofline` on Hopper has about this many more columns, and this many are tensor counters.
OTHER_COLUMNS, TENSOR_COLUMNS = 1500, 120


def write_dump(path: Path, megabytes: int) -> int:
    opcodes = [*random.Random(0).choices(OPCODES, k=499), "EXIT"]
    encoding = "/* 0x000fe20000000800 */\n"
    body = "".join(
        f"        /*{16 * index:04x}*/{opcode:>24} R1, R2, 0x100 ;{encoding:>50}{encoding:>105}"
        for index, opcode in enumerate(opcodes)
    )
    functions = -(-megabytes * 10**6 // len(body))
    with path.open("w") as file:
        file.writelines(f"\tcode for sm_90\n\t\tFunction : made_up_{index}\n{body}" for index in range(functions))
    return functions


def write_launches(path: Path, launches: int, page: Callable[..., str], padding: dict[str, float]) -> int:
    chance = random.Random(0)
    with path.open("w") as file:
        for first in range(0, launches, 100):
            rates = ({key: chance.uniform(100, 3000) for key in ("us", "fp32", "dram", "l2")} for _ in range(100))
            batch = [
                (f"made_up_{first + index}", roofline_launch(**rate) | padding) for index, rate in enumerate(rates)
            ]
            file.write(page(batch))
    return launches


def write_raw(path: Path, launches: int) -> int:
    padding = {f"made_up__counter_{index}.avg": index / 7 for index in range(OTHER_COLUMNS)}
    padding |= {f"sm__ops_path_tensor_src_int{index}.sum": 0 for index in range(TENSOR_COLUMNS)}
    return write_launches(path, launches, raw_page, padding)


def write_details(path: Path, launches: int) -> int:
    return write_launches(path, launches, details_page, {f"Made-up Label {index}": index / 7 for index in range(60)})


def measure(arguments: list[str], rows: int, folder: Path) -> Usage:
    """Of a command that must print `rows` rows."""
    with (folder / "printed").open("w") as printed:
        usage = usage_of(*arguments, stdout=printed, cwd=folder)
    text = (folder / "printed").read_text()
    if rows != (len(json.loads(text)) if "--json" in arguments else text.count("\n") - 1):
        sys.exit(f"ridgepoint {' '.join(arguments)} did not print {rows} rows")
    return usage


def main() -> int:
    cases = [
        ("MB of SASS", 200, write_dump, ["sass", "input"]),
        ("launches, raw page", 10_000, write_raw, ["roofline", "input", "-o", "roofline.png"]),
        ("launches, details page", 10_000, write_details, ["roofline", "input", "--json"]),
    ]
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "input")
        for what, full, write, arguments in cases:
            for size in (full // 4, full // 2, full):
                seconds, cpu, mib = measure(arguments, write(file, size), file.parent)
                megabytes = file.stat().st_size / 1e6
                print(
                    f"{size:6} {what:23}{megabytes:4.0f} MB {seconds:5.1f} s {cpu:5.1f} s of CPU {mib:4.0f} MiB",
                    flush=True,
                )
                missed |= seconds > 30 or mib > 1024
    return missed


if __name__ == "__main__":
    sys.exit(main())
