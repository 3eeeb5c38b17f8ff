"""`ridgepoint run`"""

import os
import sys
from itertools import takewhile
from pathlib import Path

import typer

from ridgepoint.core.assets import ROOT

app = typer.Typer()


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []})
def run() -> None:
    """Run the workflow in the current folder. The arguments are Snakemake's."""
    check_configfiles(sys.argv[2:])
    # -P, so that a user's random.py or yaml.py in this folder is not taken for the library.
    command = [sys.executable, "-P", "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}"]
    # As typed: Typer would drop the `--` that ends Snakemake's --config.
    os.execv(sys.executable, [*command, *with_bundled_profiles(sys.argv[2:])])


def check_configfiles(arguments: list[str]) -> None:
    for place, word in enumerate(arguments):
        flag, _, value = word.partition("=")
        if flag in ("--configfile", "--configfiles"):
            from ridgepoint.core.config import check_for_snakemake

            for name in [value] if value else takewhile(lambda name: name[:1] != "-", arguments[place + 1 :]):
                if Path(name).is_file():
                    check_for_snakemake(Path(name))


def with_bundled_profiles(arguments: list[str]) -> list[str]:
    """`--profile profiles/slurm` means the package's, unless this folder has its own."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--profile=") else [word])]
    return [
        str(ROOT / word) if before == "--profile" and not Path(word).exists() and (ROOT / word).exists() else word
        for before, word in zip(["", *words], words, strict=False)
    ]
