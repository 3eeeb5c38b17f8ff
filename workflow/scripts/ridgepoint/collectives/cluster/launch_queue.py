"""Launches one at a time, each kept as soon as it ends, and none made twice."""

import logging
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ridgepoint.collectives.cluster.one_launch import Tuning, run_launch
from ridgepoint.collectives.cluster.site import Site
from ridgepoint.collectives.launch_record import Record, find_record, format_record
from ridgepoint.collectives.plan import Launch, duration
from ridgepoint.collectives.settings import Settings
from ridgepoint.collectives.study_files import BUILD
from ridgepoint.collectives.vocabulary import AUTO
from ridgepoint.core.files import copy, write_text
from ridgepoint.errors import RidgepointError

log = logging.getLogger(__name__)

# When this many untuned, automatic launches fail with no success between them, the site is at fault, not the cases.
PATIENCE = 3


@dataclass(frozen=True)
class Job:
    launch: Launch
    folder: Path
    tuning: Tuning | None = None

    @property
    def path(self) -> Path:
        return self.folder / self.launch.name

    @property
    def case(self) -> object:
        return self.folder, self.launch.group, self.launch.choice, self.launch.span

    @property
    def is_yardstick(self) -> bool:
        return self.launch.choice == AUTO and not self.tuning

    def is_pointless(self, failures: Counter[object]) -> bool:
        """A rival that has failed once cannot win."""
        return failures[self.case] >= (PATIENCE if self.is_yardstick else 1)


def outstanding(settings: Settings, jobs: list[Job]) -> tuple[list[Job], Counter[object]]:
    """The jobs still to run, and how often each case has failed."""
    missing, failures = [], Counter[object]()
    for job in jobs:
        record = find_record(job.path.read_text(errors="replace")) if job.path.exists() else None
        if not record or (settings.retry_failed and record.status in ("failed", "hung")):
            missing.append(job)
        elif record.status != "ok":
            failures[job.case] += 1
    return [job for job in missing if not job.is_pointless(failures)], failures


def run_jobs(site: Site, jobs: list[Job]) -> None:
    with site.turn():
        todo, failures = outstanding(site.settings, jobs)
        log.info("%d of %d launches remain.", len(todo), len(jobs))
        # Not kept until a later launch shows that the site works, so that a broken site costs no case its chance.
        doubtful: list[tuple[Job, str]] = []
        site_works, start = len(todo) < len(jobs), time.monotonic()
        for number, job in enumerate(todo, start=1):
            if job.is_pointless(failures):
                continue
            text, record = run_launch(site, job.launch, job.tuning)
            _require_loaded(job, record)
            doubtful.append((job, text + format_record(record)))
            failures[job.case] += record.status != "ok"
            if record.status in ("ok", "wrong"):
                site_works = True
                _keep(doubtful)
            left = duration((time.monotonic() - start) / number * (len(todo) - number))
            name = job.launch.name + (" with rules" if job.tuning else "")
            log.info("[%d/%d, %s left] %s: %s", number, len(todo), left, name, record.reason or "ok")
            if sum(job.is_yardstick for job, _ in doubtful) >= PATIENCE:
                raise _broken_site(doubtful)
            time.sleep(site.settings.pause_s)
        if doubtful and not site_works:
            raise _broken_site(doubtful)
        _keep(doubtful)


def publish(jobs: list[Job], folder: Path) -> None:
    for job in jobs:
        if job.path.exists():
            copy(job.path, folder / job.launch.name)


def _keep(finished: list[tuple[Job, str]]) -> None:
    for job, text in finished:
        write_text(job.path, text)
    finished.clear()


def _broken_site(failed: list[tuple[Job, str]]) -> RidgepointError:
    job, text = next((entry for entry in failed if entry[0].is_yardstick), failed[0])
    write_text(kept := BUILD / "failed-launch.txt", text)
    ending = "\n".join(text.splitlines()[1:-1][-12:])
    return RidgepointError(
        f"{len(failed)} launches in a row failed, even with the automatic choice. Finished launches are kept; mend the "
        f"cause and run again. {kept} has the command and output of {job.launch.name}, which ends:\n{ending}"
    )


def _require_loaded(job: Job, record: Record) -> None:
    if not (job.tuning and record.trace and record.status == "ok"):
        return
    if job.tuning.conf and not record.trace.plugin_ranks:
        raise RidgepointError(
            "the library did not load the tuner plugin, so the rules cannot be confirmed. Plugins need NCCL 2.21 or "
            "an RCCL based on it; for an older one, set `collectives.source_tree` to patch and rebuild it"
        )
    if len(record.trace.hashes) > 1:
        raise RidgepointError(
            f"the ranks read different rules from {job.tuning.conf} (hashes {', '.join(record.trace.hashes)}); "
            "every host must see the same work folder"
        )
    if job.tuning.library and not record.trace.library_ranks:
        raise RidgepointError(
            f"the program did not load {job.tuning.library}, so the rules cannot be confirmed. Link it dynamically, "
            "with no RPATH to another copy, and let the wrapper keep LD_LIBRARY_PATH"
        )
