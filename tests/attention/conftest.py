"""A test that takes `device` runs on a GPU, and on the CPU where test_interpreter.py sets TRITON_INTERPRET."""

import os

import numpy as np
import pytest

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


class Card:
    major, multi_processor_count = 9, 1


@pytest.fixture(params=["cpu" if INTERPRETED else pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """On which the kernels take calls of any size, and as long ones: on halves, behind the guard."""
    import torch

    from ridgepoint.sdpa import choice, tilings

    monkeypatch.setattr(choice, "LEAST_TOKENS", 0)
    monkeypatch.setattr(choice, "LEAST_WIDE_TOKENS", 0)
    monkeypatch.setattr(tilings, "SHORT", {256: (0, 0)})
    monkeypatch.setattr(choice, "LEAST_FLOPS_PER_SM", 0)
    monkeypatch.setattr(choice, "_failures", {})
    torch.manual_seed(0)
    if INTERPRETED:
        monkeypatch.setattr(choice, "card_of", lambda x: Card)
        mend_the_interpreter(monkeypatch)
    with np.errstate(all="ignore"):
        yield request.param


@pytest.fixture
def own_recordings():
    """For a test that changes which kernels a geometry gets."""
    from ridgepoint.sdpa import launch

    launch._recordings.cache_clear()
    yield
    launch._recordings.cache_clear()


@pytest.fixture
def short(device, own_recordings, monkeypatch):
    """Forward passes go straight to the full-range path."""
    from ridgepoint.sdpa import choice, tilings

    if choice.card_of(pytest.importorskip("torch").empty(0, device=device)).major != 9:
        pytest.skip("needs a Hopper GPU")
    monkeypatch.setattr(tilings, "SHORT", {256: (2**30, 2**30)})


@pytest.fixture(params=["default", "portable"])
def either_kernel(request, device, own_recordings, monkeypatch):
    """The card's own, and the one that it gets with another release of Triton."""
    from ridgepoint.sdpa import launch, tilings

    if request.param == "portable":
        monkeypatch.setattr(launch, "tilings", lambda hopper, _, *rest: tilings.tilings(hopper, False, *rest))


def mend_the_interpreter(monkeypatch):
    """Triton 3.6 takes a loop's bound as int(array), which NumPy 2.4 refuses."""
    from triton.runtime import interpreter

    patch = interpreter._patch_lang_tensor

    def patch_more(tensor, scope):
        patch(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

    monkeypatch.setattr(interpreter, "_patch_lang_tensor", patch_more)


@pytest.fixture
def splits(monkeypatch):
    """The guard's state in each pass that our kernels ran."""
    from ridgepoint.sdpa import launch

    made, new_state = [], launch.new_state
    monkeypatch.setattr(launch, "new_state", lambda q: made.append(new_state(q)) or made[-1])
    return made
