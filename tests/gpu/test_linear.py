"""cuBLASLt in each type, the roofs that it is held against, and the energy counter."""

import pytest

from ridgepoint.build.binary import build
from ridgepoint.build.catalog import select
from ridgepoint.gpu.card import require_card
from ridgepoint.gpu.meter import Meter
from ridgepoint.measure.engine import Engine
from ridgepoint.ops.linear.case import Case
from ridgepoint.ops.linear.formats import FORMATS
from ridgepoint.ops.linear.operator import Library, Linear

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def engine():
    with Engine(Linear({}), build(select([], []), require_card().arch).path, 60) as engine:
        yield engine


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("sides", [(1, 16, 16), (7, 336, 32), (300, 64, 128), (5, 64, 65536)])
def test_cublaslt_is_right(engine, dtype, sides):
    outcome = engine.time(Case(*sides, dtype), Library(), 2, 100)
    lacks_type = dtype == "fp8" and require_card().capability < (8, 9)
    assert outcome.status == ("declined" if lacks_type else "ok"), outcome.note


def test_also_transposed_and_in_batches(engine):
    outcome = engine.check(Case(33, 65, 129, "bf16", "TN", 3), Library())
    assert outcome.ok, outcome.note


def test_each_type_that_the_card_has_gets_a_roof(engine):
    ceilings = engine.ceilings()
    assert ceilings["tensor_bf16_gflops"] > 0
    assert bool(ceilings["tensor_fp8_gflops"]) == (require_card().capability >= (8, 9))


def test_a_loop_gets_watts_or_a_reason(engine):
    with Meter(require_card()) as meter:
        loop = engine.sustain(Case(2048, 2048, 2048, "bf16"), Library(), 1).loop
    draw = meter.between(loop.start_s, loop.end_s)
    assert loop.launches > 0 and (draw.note or 10 < draw.watts < 2000)
