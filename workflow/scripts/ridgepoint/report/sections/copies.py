"""The latency roofline of the GPU's copies."""

import math

from ridgepoint.report.content import Column, Paragraph, Picture, Section, table
from ridgepoint.tabulate.evidence import Evidence
from ridgepoint.tabulate.views import percent, significant

DIRECTIONS = {"d2d": "device to device", "h2d": "host to device"}
METHOD = (
    "A copy's time is fitted as a fixed latency plus its bytes over a peak bandwidth; each figure has its interval in "
    "brackets. Under the size that reaches half of the peak, latency is the larger part."
)


def section(evidence: Evidence) -> Section:
    rows = evidence.table("copies_fit")
    if rows.empty:
        return Section("Copies", [])
    intervals = {
        f"{field}_interval": [
            f"({significant(low)} to {significant(high)})" if high < math.inf else f"(at least {significant(low)})"
            for low, high in zip(rows[f"{field}_low"], rows[f"{field}_high"], strict=True)
        ]
        for field in ("latency_us", "peak_gbps")
    }
    fits = table(
        rows.assign(**intervals).replace({"direction": DIRECTIONS}),
        Column("direction", "direction"),
        Column("latency, µs", "latency_us", significant, suffix="latency_us_interval"),
        Column("peak, GB/s", "peak_gbps", significant, suffix="peak_gbps_interval"),
        Column("half of the peak at", "half_peak_bytes", lambda size: f"{significant(size / 1024)} KiB"),
        Column("residual", "residual_pct", percent),
    )
    picture = Picture("copies.png", "Bandwidth against the size of a copy, with the fitted latency roofline")
    return Section("Copies", [Paragraph(METHOD), fits, picture])
