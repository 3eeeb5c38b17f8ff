"""The stage that launches a few kernels back to back, for their speed and energy once the card has settled."""

import logging
from dataclasses import replace

from ridgepoint.gpu.meter import Meter
from ridgepoint.measure.engine import Engine
from ridgepoint.measure.session import Session
from ridgepoint.measure.sgemm_stages import sgemm_of
from ridgepoint.ops.linear import case as linear
from ridgepoint.ops.linear.operator import Library, Linear
from ridgepoint.ops.operator import Candidate, Case
from ridgepoint.ops.sgemm import case as sgemm
from ridgepoint.ops.sgemm.cases import INPUTS_SIZE
from ridgepoint.store.faults import faults
from ridgepoint.store.journal import RecordJournal

log = logging.getLogger(__name__)

LEGEND = "ms is the mean over launches that ran back to back; watts are the whole card's, from its energy counter."
BF16_BASELINE = "cublaslt-bf16"


def time_loops(session: Session, file: str = "sustained.txt") -> None:
    wanted, size = session.settings["sustained"], min(INPUTS_SIZE, max(session.settings["sizes"]))
    in_fp32 = sgemm_of(session, {str(size): sgemm.Case.square(size)})
    baseline, *others = in_fp32.candidates
    in_fp32 = replace(in_fp32, candidates=[baseline, *(c for c in others if c.name in wanted["kernels"])])
    in_bf16 = Linear({str(size): linear.Case(size, size, size, "bf16")}, [Library(BF16_BASELINE)])
    journal, faulty = session.journal(file, LEGEND), faults(session.run)
    with session.engine(in_fp32) as engine, Meter(session.card) as meter:
        for engine.operator in (in_fp32, in_bf16):
            ((shape, case),) = engine.operator.cases.items()
            for candidate in engine.operator.candidates:
                key = {"shape": shape, **case.fields, "kernel": candidate.name}
                if journal.has(key):
                    continue
                if candidate.name in faulty:
                    journal.add(key, "unverified", note=faulty[candidate.name])
                else:
                    _measure(engine, meter, journal, key, case, candidate, wanted["seconds"])
    journal.finish()


def _measure(
    engine: Engine,
    meter: Meter,
    journal: RecordJournal,
    key: dict[str, object],
    case: Case,
    candidate: Candidate,
    seconds: float,
) -> None:
    log.info("sustained: %s at %s", candidate.name, case)
    outcome = engine.sustain(case, candidate, seconds)
    fields = outcome.fields()
    if loop := outcome.loop:
        draw = meter.between(loop.start_s, loop.end_s)
        fields |= vars(draw) | {"ms": loop.ms, "launches": loop.launches, "flops": engine.operator.work(case).flops}
        fields["flags"] = sorted(draw.flags) + ["unsettled"] * (not loop.settled)
    else:
        log.warning("warning: %s has no sustained figure: %s: %s", candidate.name, outcome.status, outcome.note)
    journal.add(key, outcome.status, **fields)
