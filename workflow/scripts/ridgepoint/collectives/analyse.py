"""The second step: from the study's logs to its table and its proposed rules."""

import logging

from ridgepoint.collectives import freshness, paths
from ridgepoint.collectives.collect import collect
from ridgepoint.collectives.decide import decide
from ridgepoint.collectives.names import AUTO
from ridgepoint.collectives.proposal import is_edited, keep_copy, write_proposal
from ridgepoint.collectives.rules import read_qz
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.study import NOT_A_FABRIC, caption
from ridgepoint.core.files import copy, read_json, write_json
from ridgepoint.core.tables import write_csv
from ridgepoint.errors import RidgepointError

log = logging.getLogger(__name__)


def analyse(settings: Settings) -> None:
    study, found = read_json(paths.STUDY), collect([paths.LOGS])
    for path, problem in found.problems:
        log.warning("%s: %s", path, problem)
    if found.table.empty:
        raise RidgepointError(f"no log in {paths.LOGS} has a usable time; the lines above say why")
    write_csv(paths.TIMINGS, found.table)

    automatic = {group: ran for (group, choice), ran in found.ran.items() if choice == AUTO}
    decision = decide(found.table, settings.min_gain, settings.trust_single_repeat, automatic)
    records = [record for _, record in found.records]
    notes = [*([NOT_A_FABRIC] if study["shared_gpu"] else []), *decision.notes]
    automatic_traces = [record.trace for path, record in found.records if record.trace and f".{AUTO}." in path.name]
    if overrides := sorted({name for trace in automatic_traces for name in trace.overrides}):
        notes.append(
            f"The automatic case was steered by {', '.join(overrides)}, from the wrapper, a shell profile, nccl.conf "
            "or the library path. Gains are relative to that."
        )
    if len({tuple(record.hosts) for record in records}) > len({len(record.hosts) for record in records}):
        notes.append("The launches span allocations with different nodes; that difference counts as noise.")
    write_proposal(paths.PROPOSED, decision.rules, [caption(study), *notes])

    if edited := is_edited(paths.QZ):
        keep_copy(paths.QZ, paths.STORE)
        notes.append("qz.txt was edited, and is used as it stands. Delete it to return to the rules in proposed.txt.")
    else:
        copy(paths.PROPOSED, paths.QZ)
    log.info("Rules proposed: %d. In %s: %d.", len(decision.rules), paths.QZ, len(read_qz(paths.QZ)))
    for note in notes:
        log.warning(note)
    summary = {
        "request": freshness.deciding(settings),
        "min_gain": settings.min_gain,
        "proposed": len(decision.rules),
        "edited": edited,
        "libraries": sorted({trace.version for trace in automatic_traces} - {""}),
        "notes": notes,
        "problems": [[str(path.relative_to(paths.OUT)), problem] for path, problem in found.problems],
    }
    write_json(paths.DECISION, summary)
