"""The last step: drop the rules that did not help, and apply those that remain."""

import logging
from dataclasses import asdict, fields, replace

import pandas as pd

from ridgepoint.collectives.cluster.library_build import rebuild, tuning_file
from ridgepoint.collectives.receipts import Confirmation, Study
from ridgepoint.collectives.rules.qz import Rule, format_conf, format_qz, read_qz
from ridgepoint.collectives.rules.tuning_cc import full_diff
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.steps.rule_verdicts import KEPT, Remeasured, Verdict
from ridgepoint.collectives.study_files import (
    CONFIRM_LOGS,
    PATCH,
    QZ,
    Files,
)
from ridgepoint.core.files import write_text
from ridgepoint.core.tables import write_csv

log = logging.getLogger(__name__)

UNCONFIRMED = "applied unconfirmed"


def apply(settings: Settings, files: Files) -> None:
    study, rules = Study.read(files.study), read_qz(QZ)
    if study.origin == "logs":
        verdicts = [Verdict(rule, UNCONFIRMED) for rule in rules]
    else:
        confirmation = Remeasured(CONFIRM_LOGS, Confirmation.read(files.confirmation))
        verdicts = [confirmation.judge(rule, settings.min_gain, settings.trust_single_repeat) for rule in rules]
    remaining = [replace(one.rule, speedup=one.speedup) for one in verdicts if one.verdict == KEPT]
    remaining += [one.rule for one in verdicts if one.verdict == UNCONFIRMED]

    columns = list(dict.fromkeys(field.name for field in fields(Rule) + fields(Verdict) if field.name != "rule"))
    write_csv(files.verdicts, pd.DataFrame([asdict(one.rule) | vars(one) for one in verdicts], columns=columns))
    heading = f"# {' '.join(study.caption.split())}\n"
    write_text(
        files.applied,
        f"{heading}# The rules of qz.txt that remain. Edit that file, not this one.\n{format_qz(remaining)}",
    )
    write_text(files.tuner_conf, heading + format_conf(remaining))
    if settings.patches:
        write_text(PATCH, full_diff(tuning_file(settings), remaining, "src/graph/tuning.cc"))
        rebuild(settings, remaining)
    else:
        PATCH.unlink(missing_ok=True)
    log.info("Rules that remain in %s: %d of %d.", files.tuner_conf, len(remaining), len(rules))
