"""The times here are made up."""

import statistics

from ridgepoint.measure.turns import take_turns


def ok(samples, error=1e-7, flags=()):
    ms = statistics.median(samples)
    return {"status": "ok", "ms": ms, "error": error, "worst": error, "flags": list(flags), "samples": samples}


def played(turns, count=12, budget_ms=100):
    """Each kernel gives its outcomes in order. Returns the rows, and what each turn was asked for."""
    asked = []

    def time(kernel, samples, budget):
        asked.append((kernel, samples, budget))
        return turns[kernel].pop(0)

    return dict(take_turns(time, list(turns), count, budget_ms)), asked


def test_one_slow_spell_does_not_move_the_median():
    disturbed = [ok([1.5] * 5, 3e-7, ["sw_power_cap"]), ok([1.0] * 5), ok([1.0] * 2)]
    rows, asked = played({"a": disturbed, "b": [ok([2.0] * 5), ok([2.0] * 5), ok([2.0] * 2)]})
    assert [turn[:2] for turn in asked] == [("a", 5), ("b", 5), ("a", 5), ("b", 5), ("a", 2), ("b", 2)]
    assert rows["a"] == ok([1.5] * 5 + [1.0] * 7, 3e-7, ["sw_power_cap"])
    assert (rows["a"]["ms"], rows["b"]["flags"]) == (1.0, [])


def test_the_budget_covers_all_of_a_kernel_s_turns():
    rows, asked = played({"a": [ok([15.0] * 5), ok([15.0] * 2)], "slow": [ok([300.0])]})
    assert asked == [("a", 5, 100), ("slow", 5, 100), ("a", 5, 25)]
    assert list(rows) == ["slow", "a"]


def test_a_fault_in_a_later_turn_takes_away_the_earlier_samples():
    wrong = {"status": "wrong", "note": "made up"}
    rows, _ = played({"a": [ok([1.0] * 5), wrong], "waits": [ok([1.0] * 3, flags=["synchronises"])]})
    assert rows == {"a": wrong, "waits": ok([1.0] * 3, flags=["synchronises"])}
