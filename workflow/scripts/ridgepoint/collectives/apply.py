"""The last step: drop the rules that did not help, and apply those that remain."""

import logging
from dataclasses import asdict, fields, replace

import pandas as pd

from ridgepoint.collectives import paths
from ridgepoint.collectives.build import rebuild, tuning_file
from ridgepoint.collectives.patch import full_diff
from ridgepoint.collectives.rules import Rule, format_conf, format_qz, read_qz
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.study import caption
from ridgepoint.collectives.verdicts import KEPT, Confirmation, Verdict
from ridgepoint.core.files import read_json, write_text
from ridgepoint.core.tables import write_csv

log = logging.getLogger(__name__)

UNCONFIRMED = "applied unconfirmed"


def apply(settings: Settings, patch: bool) -> None:
    study, rules = read_json(paths.STUDY), read_qz(paths.QZ)
    if study["origin"] == "logs":
        verdicts = [Verdict(rule, UNCONFIRMED) for rule in rules]
    else:
        confirmation = Confirmation(paths.CONFIRM_LOGS, read_json(paths.CONFIRMATION))
        verdicts = [confirmation.judge(rule, settings.min_gain, settings.trust_single_repeat) for rule in rules]
    remaining = [replace(one.rule, speedup=one.speedup) for one in verdicts if one.verdict == KEPT]
    remaining += [one.rule for one in verdicts if one.verdict == UNCONFIRMED]

    columns = list(dict.fromkeys(field.name for field in fields(Rule) + fields(Verdict) if field.name != "rule"))
    write_csv(paths.VERDICTS, pd.DataFrame([asdict(one.rule) | vars(one) for one in verdicts], columns=columns))
    heading = f"# {' '.join(caption(study).split())}\n"
    write_text(
        paths.APPLIED,
        f"{heading}# The rules of qz.txt that remain. Edit that file, not this one.\n{format_qz(remaining)}",
    )
    write_text(paths.TUNER_CONF, heading + format_conf(remaining))
    if patch:
        write_text(paths.PATCH, full_diff(tuning_file(settings), remaining, "src/graph/tuning.cc"))
        rebuild(settings, remaining)
    else:
        paths.PATCH.unlink(missing_ok=True)
    log.info("Rules that remain in %s: %d of %d.", paths.TUNER_CONF, len(remaining), len(rules))
