"""The second step: from the study's logs to its table and its proposed rules."""

import logging

from ridgepoint.collectives import freshness
from ridgepoint.collectives.decide.winners import decide
from ridgepoint.collectives.logs.gather import collect
from ridgepoint.collectives.receipts import NOT_A_FABRIC, Analysis, Study
from ridgepoint.collectives.rules.proposal import is_edited, keep_copy, write_proposal
from ridgepoint.collectives.rules.qz import read_qz
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.study_files import (
    LOGS,
    OUT,
    QZ,
    STORE,
    Files,
)
from ridgepoint.collectives.vocabulary import AUTO
from ridgepoint.core.files import copy
from ridgepoint.core.tables import write_csv
from ridgepoint.errors import RidgepointError

log = logging.getLogger(__name__)


def analyse(settings: Settings, files: Files) -> None:
    study, found = Study.read(files.study), collect([LOGS])
    for path, problem in found.problems:
        log.warning("%s: %s", path, problem)
    if found.table.empty:
        raise RidgepointError(f"no log in {LOGS} has a usable time; the lines above say why")
    write_csv(files.timings, found.table)

    automatic = {group: ran for (group, choice), ran in found.ran.items() if choice == AUTO}
    decision = decide(found.table, settings.min_gain, settings.trust_single_repeat, automatic)
    records = [record for _, record in found.records]
    notes = [*([NOT_A_FABRIC] if study.shared_gpu else []), *decision.notes]
    automatic_traces = [record.trace for path, record in found.records if record.trace and f".{AUTO}." in path.name]
    if overrides := sorted({name for trace in automatic_traces for name in trace.overrides}):
        notes.append(
            f"The automatic case was steered by {', '.join(overrides)}, from the wrapper, a shell profile, nccl.conf "
            "or the library path. Gains are relative to that."
        )
    if len({tuple(record.hosts) for record in records}) > len({len(record.hosts) for record in records}):
        notes.append("The launches span allocations with different nodes; that difference counts as noise.")
    write_proposal(files.proposed, decision.rules, [study.caption, *notes])

    if edited := is_edited(QZ):
        keep_copy(QZ, STORE)
        notes.append("qz.txt was edited, and is used as it stands. Delete it to return to the rules in proposed.txt.")
    else:
        copy(files.proposed, QZ)
    log.info("Rules proposed: %d. In %s: %d.", len(decision.rules), QZ, len(read_qz(QZ)))
    for note in notes:
        log.warning(note)
    libraries = sorted({trace.version for trace in automatic_traces} - {""})
    problems = [(str(path.relative_to(OUT)), problem) for path, problem in found.problems]
    request = freshness.deciding(settings)
    Analysis(settings.min_gain, len(decision.rules), edited, libraries, notes, problems, request=request).write(
        files.decision
    )
