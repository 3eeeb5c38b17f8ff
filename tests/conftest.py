import importlib.util
import sys

import numpy as np
import pytest
from hypothesis import settings

from ridgepoint.cli import main
from ridgepoint.gpu.card import find_card
from standins import HERE, SMALL_STUDY, WorkFolder, gpu_environment

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


# These take longest, so parallel workers start with them.
FIRST = ("slurm", "faults", "packaging", "compile")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    has_gpu = find_card() is not None
    for item in items:
        if item.get_closest_marker("gpu"):
            # Each compiles, and none should share the card with another worker's.
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.skipif(not has_gpu, reason="needs an NVIDIA GPU"))
    items.sort(key=lambda item: item.path.parent.name not in FIRST)


@pytest.fixture(scope="session")
def gpu_machine(tmp_path_factory):
    """The environment of a made-up machine with a GPU."""
    return gpu_environment(tmp_path_factory.mktemp("machine"))


@pytest.fixture(scope="session")
def finished(gpu_machine, tmp_path_factory):
    """A folder in which `all` has measured on that machine. Copy it before changing it."""
    folder = WorkFolder(tmp_path_factory.mktemp("finished"), gpu_machine, **SMALL_STUDY)
    folder.output = folder.run("all", "--cores", "8")
    return folder


@pytest.fixture
def ridgepoint(monkeypatch, capsys):
    """Run the command line; returns its status, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ridgepoint", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return (1, out, err + code) if isinstance(code, str) else (code, out, err)

    return run


@pytest.fixture
def stand_in_cupy(monkeypatch):
    """In this process. Import what uses it inside the test: those modules are forgotten afterwards."""
    spec = importlib.util.spec_from_file_location("cupy", HERE / "python" / "cupy.py")
    cupy, before = importlib.util.module_from_spec(spec), set(sys.modules)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with np.errstate():
        spec.loader.exec_module(cupy)
        yield cupy
    for name in set(sys.modules) - before:
        if name.startswith("ridgepoint.") and hasattr(sys.modules[name], "cupy"):
            del sys.modules[name]
