"""The sections on shapes, sweeps and copies. Each is empty, and left out, if the run did not measure it."""

from ridgepoint.report.content import Appendix, Column, Heading, Paragraph, Picture, Section, table
from ridgepoint.report.evidence import Evidence
from ridgepoint.report.ladder import ratio_grid
from ridgepoint.report.words import whole
from ridgepoint.tabulate.views import duration, factor, percent, significant, wall_name

DIRECTIONS = {"d2d": "device to device", "h2d": "host to device"}


def shapes(evidence: Evidence) -> Section:
    rows = evidence.shapes
    if rows.empty:
        return Section("Shapes", [])
    rows = rows.assign(
        sides=[f"{m}×{n}×{k}" for m, n, k in zip(rows["m"], rows["n"], rows["k"], strict=True)],
        wall=rows["wall"].map(wall_name),
    )
    ridge = evidence.ceilings["ffma_gflops"] / evidence.ceilings["dram_gbps"]
    return Section(
        "Shapes",
        [
            Paragraph(
                f"Intensity is 2MNK over the bytes of A, B and C. Under this card's ridge point of {ridge:.1f} FLOP "
                "per byte, DRAM sets the time floor; over it, the FP32 FMA rate does, and only tensor cores can beat "
                "that floor. The fastest kernel is chosen among those of FP32 accuracy."
            ),
            table(
                rows,
                Column("shape", "shape"),
                Column("M×N×K", "sides"),
                Column("intensity", "intensity", "{:,.1f}".format),
                Column("wall", "wall"),
                Column("floor", "floor_ms", duration),
                Column("read of B", "read_b_ms", duration),
                Column("fastest", "best_kernel"),
                Column("time", "best_ms", duration),
                Column("× cuBLAS", "best_vs_cublas", factor),
                Column("of its roof", "best_pct_of_roof", percent),
            ),
            Picture("shapes.png", "Each kernel's speed at each shape, beside cuBLAS's and the card's limits"),
            Heading("Ratio to cuBLAS by shape"),
            ratio_grid(evidence.by_shape("shapes", "vs_cublas")),
        ],
    )


def sweeps(evidence: Evidence) -> Section:
    rows = evidence.sweeps
    if rows.empty:
        return Section("Sweeps", [])
    # sweeps.csv is sorted by rank, so a winner's runner-up is the next row.
    margins = rows["behind_pct"].where(rows["rank"] == 2).shift(-1)
    place = (Column("sweep", "sweep"), Column("shape", "shape"))
    result = (Column("defines", "defines"), Column("time", "ms", duration), Column("× cuBLAS", "vs_cublas", factor))
    ranking = table(rows, *place, Column("rank", "rank", whole), *result, Column("behind by", "behind_pct", percent))
    return Section(
        "Sweeps",
        [
            Paragraph(
                "The best variant at each shape. The least of many times flatters its owner, so each winner was timed "
                "again beside cuBLAS: quote that figure. Variants that did not compile or launch are under Failures."
            ),
            table(
                rows.assign(margin=margins)[rows["rank"] == 1],
                *place,
                *result,
                Column("runner-up behind by", "margin", percent),
                Column("timed again", "retimed_ms", duration),
                Column("× cuBLAS again", "retimed_vs_cublas", factor),
            ),
            Appendix("Every variant, ranked", "sweeps.csv", ranking),
        ],
    )


def copies(evidence: Evidence) -> Section:
    rows = evidence.copies_fit
    if rows.empty:
        return Section("Copies", [])
    intervals = {
        f"{field}_interval": rows[f"{field}_low"].map(significant) + " to " + rows[f"{field}_high"].map(significant)
        for field in ("latency_us", "peak_gbps")
    }
    return Section(
        "Copies",
        [
            Paragraph(
                "A copy's time is fitted as a fixed latency plus its bytes over a peak bandwidth. Under the size that "
                "reaches half of the peak, latency is the larger part."
            ),
            table(
                rows.assign(**intervals).replace({"direction": DIRECTIONS}),
                Column("direction", "direction"),
                Column("latency, µs", "latency_us", significant),
                Column("interval", "latency_us_interval"),
                Column("peak, GB/s", "peak_gbps", significant),
                Column("interval", "peak_gbps_interval"),
                Column("half of the peak at", "half_peak_bytes", lambda size: f"{significant(size / 1024)} KiB"),
                Column("residual", "residual_pct", percent),
            ),
            Picture("copies.png", "Bandwidth against the size of a copy, with the fitted latency roofline"),
        ],
    )
