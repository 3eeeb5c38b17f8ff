"""What every GPU stage starts with: the card to itself, and proof that it is still the run's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ridgepoint.build.catalog import select
from ridgepoint.core.files import read_json, sha256
from ridgepoint.errors import RidgepointError
from ridgepoint.gpu.card import Card, pin, require_card
from ridgepoint.gpu.lock import gpu_lock
from ridgepoint.measure.contenders import Contender, contenders
from ridgepoint.measure.referee import Referee
from ridgepoint.store.identity import changes
from ridgepoint.store.run import Run, Settings


@dataclass(frozen=True)
class Session:
    run: Run
    card: Card
    settings: Settings  # the run's own
    options: Settings  # settings that may change within a run
    contenders: list[Contender]

    def referee(self) -> Referee:
        return Referee(self.run.binary, self.options["kernel_timeout_s"])


@contextmanager
def open_session(run: Run, options: Settings) -> Iterator[Session]:
    card = require_card()
    with gpu_lock(card.uuid):
        if changed := changes(run.identity(), card, sha256(run.binary)):
            raise RidgepointError(f"{changed} since run {run.name} began. Run the same command to open a new run")
        pin(card)
        settings = run.identity()["settings"]
        kernels = select(settings["kernels"], settings["own_kernels"])
        entrants = contenders(kernels, read_json(run.folder / "build.json"), settings["portable"])
        handler = logging.FileHandler(run.folder / "measure.log", encoding="utf-8")
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        logging.getLogger("ridgepoint").addHandler(handler)
        yield Session(run, card, settings, options, entrants)
