"""Whole programs with and without `ridgepoint exec`: the time of a step, and the error against float64.

Needs a Hopper GPU with 80 GB, torch, transformers and timm. All processes start and warm up together, and then take
turns, so that each timing has the GPU to itself and both sides meet the same drift.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

TITLES = {
    "gpt2": "GPT-2 small, training, 8 × 512",
    "bert": "BERT-base, inference, 64 × 128",
    "vit": "ViT-L/16, inference, batch 32",
    "kmeans": "k-means, 100,000 × 768, 4,096 centres",
    "small": "400 products of 64³ to 512³",
    "bf16": "BERT-base in BF16",
}
WORKER = Path(__file__).parent / "unmodified" / "worker.py"


class Worker:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    def answer(self) -> Any:
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.process.args} failed"))

    def ask(self, *request: object) -> Any:
        print(json.dumps(request), file=self.process.stdin)
        return self.answer()


def start(name: str, options: argparse.Namespace) -> tuple[Worker, Worker]:
    program = [sys.executable, str(WORKER), name, *["--tiny"] * options.tiny]
    trace = ["--trace", str(options.keep / f"{name}.csv")] if options.keep else []
    return Worker(program), Worker([sys.executable, "-m", "ridgepoint", "exec", *trace, "--", *program])


def row(name: str, plain: Worker, ours: Worker, options: argparse.Namespace) -> str:
    sides = [(plain, False), (ours, False), *[(plain, True)] * (name not in ("small", "bf16"))]
    errors = [" and ".join(f"{e:.1e}" for e in worker.ask("errors", tf32).values()) for worker, tf32 in sides]
    # The host sets the pace of the last two programs, and its speed wanders: they take many short turns.
    split = 1 if len(sides) == 3 else 6
    rounds = [
        [worker.ask("milliseconds", options.seconds / split, tf32) for worker, tf32 in sides]
        for _ in range(options.rounds * split)
    ]
    step, *_ = map(statistics.median, zip(*rounds, strict=True))
    gains = [f"{statistics.median(times[0] / times[i] for times in rounds):.2f}×" for i in range(1, len(sides))]
    absent = [""] * (3 - len(sides))
    return f"| {' | '.join([TITLES[name], f'{step:.1f} ms', *gains, *absent, *errors, *absent])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each timing")
    parser.add_argument("--keep", type=Path, help="a folder for each program's trace and profile under exec")
    parser.add_argument("--tiny", action="store_true", help="a smoke test: the figures mean nothing")
    options = parser.parse_args()

    pairs = {name: start(name, options) for name in options.only}
    (card,) = {worker.answer() for pair in pairs.values() for worker in pair}
    print(f"{card}\n\n| program | a step | exec | TF32 | error: plain | exec | TF32 |\n| --- |{' ---: |' * 6}")
    for name, pair in pairs.items():
        print(row(name, *pair, options), flush=True)
    for name, (plain, ours) in pairs.items():
        if options.keep and name not in ("small", "bf16"):
            ours.ask("profile", str(options.keep / f"{name}.txt"))
        plain.process.stdin.close()
        ours.process.stdin.close()
    sys.exit(max(abs(worker.process.wait()) for pair in pairs.values() for worker in pair))


if __name__ == "__main__":
    main()
