"""The verify stage: every kernel against float64, then under the sanitizer."""

import logging
from dataclasses import asdict

from ridgepoint.build.catalog import BASELINE
from ridgepoint.core.files import read_json
from ridgepoint.measure.cases import HARD_INPUT_SIZE, Case, verified_cases
from ridgepoint.measure.contenders import Contender
from ridgepoint.measure.inputs import FAMILIES
from ridgepoint.measure.sanitizer import CHECKS, sanitize
from ridgepoint.measure.session import Session
from ridgepoint.store.faults import FAULTS
from ridgepoint.store.journal import RecordJournal

log = logging.getLogger(__name__)

KEY = ("check", "kernel", "m", "n", "k", "alpha", "beta", "pad", "inputs")
LEGEND = "error is ‖C − ref‖ / ‖ref‖ against float64; worst is the largest |C − ref| / (|A|·|B|), held to limit."


def verify(session: Session) -> None:
    journal = RecordJournal(session.run, "verify.txt", KEY, LEGEND)
    plan = [(case, session.contenders) for case in verified_cases(session.settings)]
    if split := _split_precision(session):
        plan += [(Case.square(HARD_INPUT_SIZE, inputs=family), split) for family in FAMILIES]
    with session.referee() as referee:
        for number, (case, contenders) in enumerate(plan, start=1):
            log.info("verify %d/%d: %s %s", number, len(plan), case, case.inputs or "")
            for contender in _standing(contenders, journal):
                key = {"check": "inputs" if case.inputs else "float64", "kernel": contender.name, **asdict(case)}
                key["inputs"] = case.inputs or "uniform"
                if not journal.has(key):
                    referee.prepare(case)
                    _record(journal, key | referee.check(contender), f" at {case}")
    for check in CHECKS:
        _sanitize(session, check, journal)
    journal.finish()


def _split_precision(session: Session) -> list[Contender]:
    """Kernels that claim FP32's accuracy from narrower products must show it on hard inputs, beside the baseline."""
    entries = read_json(session.run.folder / "build.json")["kernels"]
    claims = {name for name, entry in entries.items() if entry["accuracy"] == "fp32" and entry["unit"] != "ffma"}
    claimants = [c for c in session.contenders if not c.portable and claims & {c.kernel.name, *c.kernel.uses}]
    return claimants and [c for c in session.contenders if c.name == BASELINE] + claimants


def _sanitize(session: Session, check: str, journal: RecordJournal) -> None:
    standing = [c for c in _standing(session.contenders, journal) if c.name != BASELINE]
    waiting = [c for c in standing if not journal.has({"check": check, "kernel": c.name})]
    if session.settings["sanitize"]:
        log.info("verify: %s", check)
        verdicts = sanitize(check, session.run.binary, waiting)
    else:
        verdicts = {contender.name: {"status": "skipped", "note": "sanitize is false"} for contender in waiting}
    for name, verdict in verdicts.items():
        _record(journal, {"check": check, "kernel": name, **verdict}, f" under {check}")


def _standing(contenders: list[Contender], journal: RecordJournal) -> list[Contender]:
    """One fault is enough, and a second hang would only cost a second timeout."""
    faulty = {record["kernel"] for record in journal.records if record["status"] in FAULTS}
    return [contender for contender in contenders if contender.name not in faulty]


def _record(journal: RecordJournal, fields: dict[str, object], place: str) -> None:
    journal.add(fields)
    if fields["status"] in FAULTS:
        log.warning("✗ %s: %s%s: %s", fields["kernel"], fields["status"], place, fields["note"])
