"""The order in which a sample's steps reach the device. tests/gpu/test_stopwatch.py checks their effect on a card."""

import ctypes
from types import SimpleNamespace

import pytest


class Recorder:
    """Stands in for the binary, and notes each probe."""

    def __init__(self):
        self.steps, self.hold, self.flushed, self.clock = [], None, 0, iter([0, 0] * 9)

    def __getitem__(self, symbol):
        def probe(first, *rest):
            name = symbol.removeprefix("ridgepoint_")
            if name == "hold":
                self.hold = ctypes.c_int.from_address(first.value)
            if name == "read":
                self.flushed = rest[0].value
            if name == "stamp":
                ctypes.c_uint64.from_address(first.value).value = next(self.clock)
            self.note(name)

        return probe

    def note(self, step):
        self.steps.append(step if self.hold is not None and not self.hold.value else f"unheld {step}")


@pytest.fixture
def recorded(stand_in_cupy, monkeypatch):
    from ridgepoint.measure.device.stopwatch import Stopwatch

    recorder, record = Recorder(), stand_in_cupy.Event.record
    monkeypatch.setattr(ctypes, "CDLL", lambda _: recorder)
    monkeypatch.setattr(stand_in_cupy.Event, "record", lambda *given: (recorder.note("event"), record(*given)))
    stopwatch = Stopwatch("made-up.so")
    recorder.steps.clear()
    return stopwatch, recorder


def test_every_step_is_queued_behind_the_hold_and_l2_is_flushed_just_before_the_start(recorded):
    stopwatch, recorder = recorded
    stopwatch.time(*(lambda step=step: recorder.note(step) for step in ("launch", "load", "capture")))
    assert recorder.steps == ["hold", "load", "read", "stamp", "event", "launch", "event", "stamp", "capture"]
    assert recorder.hold.value == 1
    assert recorder.flushed >= 2 * stopwatch.attributes["L2CacheSize"]


@pytest.mark.parametrize(("timed_s", "empty_s", "believed"), [(0, 0, True), (1000, 0, False), (1000, 900, True)])
def test_events_are_believed_unless_the_card_s_clock_counts_far_more_than_for_nothing(
    recorded, timed_s, empty_s, believed
):
    stopwatch, recorder = recorded
    recorder.clock = iter([0, timed_s * 10**9] + [0, empty_s * 10**9] * 3)
    assert stopwatch.confirms(stopwatch.time(lambda: None)) == believed


def test_the_next_launch_waits_for_what_is_left_of_the_rest(recorded, stand_in_cupy, monkeypatch):
    from ridgepoint.measure.device import stopwatch as module

    now, waits = [100.0], []
    made_up = SimpleNamespace(monotonic=lambda: now[0], perf_counter=lambda: now[0], sleep=waits.append)
    for user in (module, stand_in_cupy):
        monkeypatch.setattr(user, "time", made_up)

    def take_10_ms():
        now[0] += 0.01

    stopwatch, _ = recorded
    for judging_s in (0.005, 0.05, 0):
        stopwatch.time(take_10_ms)
        now[0] += judging_s
    assert waits == pytest.approx([0, 0.015, 0])
