"""The timing stages: every kernel on every shape, round after round."""

import functools
import itertools
import logging
import statistics
from collections import defaultdict
from typing import Any

from ridgepoint.build.catalog import BASELINE, unknown_kernel
from ridgepoint.measure import cases, clocks
from ridgepoint.measure.cases import Case
from ridgepoint.measure.contenders import Contender
from ridgepoint.measure.referee import Outcome, Referee
from ridgepoint.measure.session import Session
from ridgepoint.measure.turns import take_turns
from ridgepoint.store.faults import FAULTS, faults
from ridgepoint.store.journal import Journal, RecordJournal
from ridgepoint.store.records import Record
from ridgepoint.store.run import CLOCKS_HEADER, random_shapes_file

log = logging.getLogger(__name__)

KEY = ("shape", "kernel", "round")
LEGEND = "ms is the median of samples, each one launch from a cold L2, checked against float64."

Heats = dict[str, tuple[Case, list[Contender]]]


def time_squares(session: Session) -> None:
    _time(session, "timing.txt", _for_all(cases.squares(session.settings), session.contenders), "timing").finish()


def time_shapes(session: Session) -> None:
    journal = _time(session, "shapes.txt", _for_all(cases.named_shapes(session.settings), session.contenders), "shapes")
    Journal(session.run, "clocks.csv", [CLOCKS_HEADER]).finish()
    journal.finish()


def time_random_shapes(session: Session) -> None:
    wanted = session.options["random_shapes"]
    known = [contender.name for contender in session.contenders]
    for name in set(wanted["kernels"]) - set(known):
        raise unknown_kernel(name, known)
    chosen = [contender for contender in session.contenders if contender.name in (BASELINE, *wanted["kernels"])]
    shapes = cases.random_shapes(wanted["count"], wanted["seed"])
    _time(session, random_shapes_file(wanted), _for_all(shapes, chosen)).finish()


def retime_winners(session: Session) -> None:
    """The fastest of many variants owes part of its lead to luck, so its figure is taken afresh."""
    records = session.run.records("timing.txt", "shapes.txt")
    faulty = faults(session.run)
    variants = [c for c in session.contenders if c.kernel.sweep and not c.portable and c.name not in faulty]
    baseline = [contender for contender in session.contenders if contender.name == BASELINE]
    heats = {
        shape: (case, baseline + winners)
        for shape, case in (cases.squares(session.settings) | cases.named_shapes(session.settings)).items()
        if (winners := _winners(variants, [record for record in records if record["shape"] == shape]))
    }
    _time(session, "retime.txt", heats).finish()


def _winners(variants: list[Contender], records: list[Record]) -> list[Contender]:
    times = defaultdict(list)
    for record in records:
        if record["status"] == "ok":
            times[record["kernel"]].append(float(record["ms"]))
    timed = [variant for variant in variants if variant.name in times]
    slowest_first = sorted(timed, key=lambda variant: statistics.median(times[variant.name]), reverse=True)
    return list({variant.kernel.sweep: variant for variant in slowest_first}.values())


def _for_all(shapes: dict[str, Case], contenders: list[Contender]) -> Heats:
    return {name: (case, contenders) for name, case in shapes.items()}


def _time(session: Session, file: str, heats: Heats, clock_stage: str | None = None) -> RecordJournal:
    journal = RecordJournal(session.run, file, KEY, LEGEND)
    clock_journal = Journal(session.run, "clocks.csv", [CLOCKS_HEADER]) if clock_stage else None
    rounds, count, budget_ms = (session.settings[key] for key in ("rounds", "samples", "sample_budget_ms"))
    rejected = faults(session.run)
    with session.referee() as referee, clocks.ClockLog(session.card, clock_stage or "") as clock_log:
        for round_, (shape, (case, contenders)) in itertools.product(range(1, rounds + 1), heats.items()):
            log.info("%s: round %d/%d, shape %s", file, round_, rounds, shape)
            # A different kernel goes first in each round, so that none always inherits the same heat.
            first = (round_ - 1) * len(contenders) // rounds
            row = {"shape": shape, **case.sides, "kernel": None, "round": round_}
            to_time = _admit(journal, row, contenders[first:] + contenders[:first], rejected)
            one_turn = functools.partial(_measure, referee, clock_log, case)
            for contender, outcome in take_turns(one_turn, to_time, count, budget_ms):
                journal.add(row | {"kernel": contender.name} | outcome)
                if clock_journal:
                    clock_journal.append(clock_log.take_lines())
    return journal


def _admit(
    journal: RecordJournal, row: dict[str, Any], contenders: list[Contender], rejected: dict[str, str]
) -> list[Contender]:
    """The kernels that this row still lacks. One with a fault is not timed, and its record says why."""
    admitted = []
    for contender in contenders:
        key = row | {"kernel": contender.name}
        if journal.has(key):
            continue
        if reason := rejected.get(contender.name) or _earlier_fault(journal, contender):
            journal.add(key | {"status": "unverified", "note": reason})
        else:
            admitted.append(contender)
    return admitted


def _earlier_fault(journal: RecordJournal, contender: Contender) -> str | None:
    faults = (r for r in journal.records if r["kernel"] == contender.name and r["status"] in FAULTS)
    return next((f"{fault['status']} at {fault['shape']}" for fault in faults), None)


def _measure(
    referee: Referee, clock_log: clocks.ClockLog, case: Case, who: Contender, count: int, budget_ms: float
) -> Outcome:
    referee.prepare(case)
    with clock_log.busy() as seen:
        outcome = referee.time(who, count, budget_ms)
    if outcome["status"] in FAULTS:
        log.warning("✗ %s: %s at %s: %s", who.name, outcome["status"], case, outcome["note"])
    elif outcome["status"] == "ok":
        outcome["flags"] += sorted(seen)
    return outcome
