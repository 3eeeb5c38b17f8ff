"""Filling results/fixpipe from a plan."""

import logging

from ridgepoint.core.files import copy, read_json, write_json
from ridgepoint.fixpipe.plan import COMPARISON, FOLDER, INDEX_PREFIX, SUMMARY, Plan, copy_of, outputs_of
from ridgepoint.fixpipe.study import analyse
from ridgepoint.fixpipe.write import write_comparison, write_study

log = logging.getLogger(__name__)


def fill_folder(plan: Plan) -> None:
    # First, so that not even a failure leaves an earlier plan's results to be packed as this one's.
    _remove_earlier_products()
    studies = {name: analyse(source, plan.fit) for name, source in plan.sources.items()}
    write_json(plan.index(), plan.products)
    for name, study in studies.items():
        copy(study.source.file, copy_of(name))
        log.info("%s", write_study(study, outputs_of(name)))
    write_comparison(studies, SUMMARY, COMPARISON)


def _remove_earlier_products() -> None:
    """Only what an index lists: a file that the user put there is not ours to delete."""
    for index in list(FOLDER.glob(f"{INDEX_PREFIX}*.json")):
        products = set(read_json(index))
        for path in list(FOLDER.rglob("*")):
            if str(path) in products:
                path.unlink()
        index.unlink()
