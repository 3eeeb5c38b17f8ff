"""What the clock log says about the timing."""

from collections import Counter

import pandas as pd

from ridgepoint.tabulate.views import percent


def busy(clocks: pd.DataFrame) -> pd.DataFrame:
    """An idle card lowers its clock, which says nothing about the times."""
    return clocks[clocks["busy"] == 1]


def clock_summary(clocks: pd.DataFrame) -> str:
    loaded = busy(clocks)
    mhz = loaded["sm_mhz"].dropna()
    if mhz.empty:
        return "No clock reading was taken under load, so nothing is known about the clock or throttling."
    low, high = mhz.min(), mhz.max()
    held = f"held {low:,.0f} MHz" if low == high else f"ran from {low:,.0f} to {high:,.0f} MHz"
    swing = "" if low == high else f", a swing of {percent(100 * (high - low) / high)}"
    sentences = [f"Under load the SM clock {held}{swing} ({len(mhz):,} readings)."]

    peaks = {"Power": (loaded["power_w"].max(), "W"), "Temperature": (loaded["temperature_c"].max(), "°C")}
    sentences += [f"{name} peaked at {peak:.0f} {unit}." for name, (peak, unit) in peaks.items() if pd.notna(peak)]

    reasons = Counter(reason for joined in loaded["throttle"] for reason in joined.split("+") if reason)
    shares = [f"{reason} in {percent(100 * count / len(loaded))}" for reason, count in sorted(reasons.items())]
    sentences.append(f"Throttling: {', '.join(shares)} of readings." if shares else "No throttling was seen.")
    return " ".join(sentences)
