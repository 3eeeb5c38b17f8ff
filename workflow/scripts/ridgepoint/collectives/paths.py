"""Where the study keeps its files, relative to the work folder."""

from pathlib import Path

from ridgepoint.core.assets import KERNELS, ROOT

OUT = Path("results/collectives")
STUDY = OUT / "study.json"
LOGS = OUT / "logs"
TIMINGS = OUT / "timings.csv"
DECISION = OUT / "decision.json"
PROPOSED = OUT / "proposed.txt"
QZ = OUT / "qz.txt"
PLUGIN = OUT / "libnccl-tuner-ridgepoint.so"
CONFIRM_LOGS = OUT / "confirm"
CONFIRMATION = OUT / "confirmation.json"
VERDICTS = OUT / "verdicts.csv"
APPLIED = OUT / "applied.txt"
TUNER_CONF = OUT / "tuner.conf"
PATCH = OUT / "tuning.patch"
PLOTS = OUT / "plots"
REPORT = OUT / "report.md"

OWN_FILES = {STUDY, LOGS, TIMINGS, DECISION, PROPOSED, QZ, CONFIRM_LOGS, CONFIRMATION}
OWN_FILES |= {VERDICTS, APPLIED, TUNER_CONF, PATCH, PLOTS, REPORT}

BUILD = Path("results/build/collectives")
LIBRARY_BUILD = BUILD / "library"
# No rule declares this folder, so Snakemake never deletes from it.
STORE = Path("results/runs/collectives")

RECORDING = ROOT / "recordings" / "collectives"
PLUGIN_SOURCE = KERNELS / "tuner" / "tuner.c"
