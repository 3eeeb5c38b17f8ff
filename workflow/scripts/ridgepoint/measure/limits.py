"""The stages that measure the card rather than a kernel."""

import logging

from ridgepoint.core.files import write_json, write_text
from ridgepoint.core.supervisor import Supervisor
from ridgepoint.measure.cases import named_shapes
from ridgepoint.measure.session import Session
from ridgepoint.store.run import COPIES_HEADER

log = logging.getLogger(__name__)

SERVICE = "ridgepoint.measure.device.limits:Limits"
TIMEOUT_S = 300


def measure_ceilings(session: Session) -> None:
    with Supervisor(SERVICE, session.run.binary) as worker:
        ceilings = worker.call("ceilings", named_shapes(session.settings), timeout=TIMEOUT_S)
    log.info("ceilings: FFMA %.0f GFLOP/s, DRAM %.0f GB/s", ceilings["ffma_gflops"], ceilings["dram_gbps"])
    write_json(session.run.folder / "ceilings.json", ceilings)


def measure_copies(session: Session) -> None:
    with Supervisor(SERVICE, session.run.binary) as worker:
        rows = worker.call("copies", timeout=TIMEOUT_S) if session.settings["copies"] else []
    lines = "".join(f"{direction},{size},{time_us:.6g}\n" for direction, size, time_us in rows)
    write_text(session.run.folder / "copies.csv", f"{COPIES_HEADER}\n{lines}")
