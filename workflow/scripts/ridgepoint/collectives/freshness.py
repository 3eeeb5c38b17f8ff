"""What each step was asked for, by content. A step's output records it, so that Snakemake can be told when it differs.

Modification times cannot say this: the study itself writes qz.txt, and touching a file must not cost an allocation.
"""

import os
import time
from pathlib import Path

from ridgepoint.collectives.logs.job_sizes import job_files
from ridgepoint.collectives.logs.one_log import log_files
from ridgepoint.collectives.plan import choices, searched
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.study_files import BUILD, FILES, QZ, RECORDING
from ridgepoint.core.files import digest, read_json, sha256, write_text

# Stored launches are filed under this. Change it when the plugin would choose differently for the same rules.
PLUGIN_METHOD = "0917e304a2a7ff33c510b12d422bacdf99d0c43a1423d726eb513578946604ca"


def measuring(settings: Settings) -> str:
    if settings.archive:
        return sha256(Path(settings.archive))
    if settings.logs:
        return digest(_marks(log_files(settings.log_paths)))
    if not settings.configured:
        return digest([sha256(file) for file in sorted(RECORDING.rglob("*")) if file.is_file()])
    cases = [(group, choices(settings, group.collective)) for group in searched(settings)]
    return digest([settings.conditions(), cases, settings.repeats, *_if_set(refine=settings.refine - 1)])


def deciding(settings: Settings) -> str:
    rates = _if_set(gpu_link=settings.gpu_link_gbps, network=settings.network_gbps)
    return digest([*_ruling(settings), *rates])


def confirming(settings: Settings) -> str:
    recipe = [settings.source_tree, settings.build_command, settings.build_modules]
    sizes = _if_set(sizes=settings.confirm_sizes, jobs=_marks(job_files(settings.job_log_paths)))
    return digest([digest(_ruling(settings)), recipe if settings.source_tree else PLUGIN_METHOD, *sizes])


def _ruling(settings: Settings) -> list[object]:
    given = _if_set(rules=settings.rules_file and sha256(settings.rules_file))
    return [settings.min_gain, settings.trust_single_repeat, QZ.exists() and sha256(QZ), *given]


def _if_set(**values: object) -> list[object]:
    """A setting at its default leaves a request as it was before that setting existed."""
    return [item for item in values.items() if item[1]]


def _marks(files: list[Path]) -> list[object]:
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def is_measured(settings: Settings) -> bool:
    return _is_current(FILES.study, measuring(settings)) and not settings.retry_failed


def confirm_needs_nodes(settings: Settings) -> bool:
    if is_measured(settings):
        return not _is_current(FILES.confirmation, confirming(settings))
    # With the plugin, the allocation that measures the baseline confirms too. A rebuild would keep the nodes idle.
    return bool(settings.source_tree)


def _is_current(output: Path, request: str) -> bool:
    try:
        return bool(read_json(output)["request"] == request)
    except (OSError, ValueError, KeyError):
        return False


def stamp(step: str, settings: Settings) -> str:
    """An input that is older than any output while the step is current, and new otherwise.

    It is set afresh for each command, so a dry run or a touch leaves nothing behind that would start a job later.
    """
    if step == "measure":
        current = is_measured(settings)
    else:
        output, request = (FILES.decision, deciding) if step == "decide" else (FILES.confirmation, confirming)
        current = _is_current(output, request(settings))
    path = BUILD / f"{step}.stamp"
    if not (current and path.exists()):
        # Snakemake passes over a newer file whose content it has seen.
        write_text(path, f"{time.time_ns()}\n")
    if current:
        os.utime(path, (0, 0))
    return str(path)
