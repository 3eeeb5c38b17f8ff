"""clocks.png: the SM clock, power and temperature over the timing."""

import logging
from pathlib import Path

from ridgepoint.draw.style import ALERT, MUTED, OTHER_COLOURS, figure, say_only
from ridgepoint.tabulate.clocks import busy, clock_summary
from ridgepoint.tabulate.evidence import Evidence

log = logging.getLogger(__name__)

PANELS = {"sm_mhz": "SM clock, MHz", "power_w": "power, W", "temperature_c": "temperature, °C"}


def draw_clocks(path: Path, evidence: Evidence) -> None:
    clocks, caption = evidence.table("clocks"), evidence.run.caption
    if evidence.run.throttling:
        log.warning("warning: %s See %s", evidence.run.throttling, path)
    readings = clocks.dropna(subset="time_s")
    if readings.empty:
        return say_only(path, caption, "This run has no clock readings.")

    readings = readings.assign(seconds=readings["time_s"] - readings["time_s"].min())
    loaded = busy(readings)
    groups = {
        "between kernels": (readings.drop(loaded.index), "#c3c9d0"),
        "while timing": (loaded[loaded["throttle"] == ""], OTHER_COLOURS[0]),
        "while timing, throttled": (loaded[loaded["throttle"] != ""], ALERT),
    }
    starts = readings.groupby("stage")["seconds"].min()
    with figure(path, f"{caption}\n{clock_summary(clocks)}", (10, 6)) as drawing:
        panels = drawing.subplots(len(PANELS), sharex=True, height_ratios=[3, 2, 2])
        for axes, (column, name) in zip(panels, PANELS.items(), strict=True):
            for label, (rows, colour) in groups.items():
                if len(rows):
                    axes.plot(rows["seconds"], rows[column], ".", markersize=3.5, color=colour, label=label)
            for start in starts:
                axes.axvline(start, color=MUTED, linewidth=0.7)
            axes.set_ylabel(name)
            axes.ticklabel_format(useOffset=False)
        top = panels[0]
        for stage, start in starts.items():
            top.text(start, 0.02, f" {stage}", transform=top.get_xaxis_transform(), va="bottom", size=9, color=MUTED)
        top.margins(y=0.15)
        top.set_title("The card during the timing")
        top.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(groups), markerscale=3, borderaxespad=0.3)
        panels[-1].set_xlabel("seconds from the first reading")
        drawing.align_ylabels()
