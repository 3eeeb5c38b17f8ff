import subprocess
import sys

import pytest

from ridgepoint.gpu.card import Card
from ridgepoint.measure.clocks import ClockLog
from standins import HERE

BUILD = "from ridgepoint.build.units import build_probes; print(build_probes('sm_90a'))"


@pytest.fixture(scope="session")
def probes_binary(gpu_machine):
    return subprocess.check_output([sys.executable, "-c", BUILD], env=gpu_machine, text=True).strip()


@pytest.fixture
def clocks(monkeypatch):
    """A log of no card, in a test whose workers get the stand-in for CuPy."""
    monkeypatch.syspath_prepend(HERE / "python")
    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    with ClockLog(Card(None, "Made-up GPU", "GPU-0", (9, 0), 0, "580.0", 13)) as log:
        yield log
