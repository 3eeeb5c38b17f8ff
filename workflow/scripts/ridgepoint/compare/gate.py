"""What fails a CI job."""

from typing import Any

from ridgepoint.compare.differences import Unmatched


def regressions(rows: list[dict[str, Any]], only_in_a: list[Unmatched], allowed_pct: float) -> list[str]:
    """A kernel that broke has no time to be slower with, and must not pass for that."""
    slower = [(row, 100 * (1 / row["ratio"] - 1)) for row in rows if row["verdict"] == "slower"]
    return [
        *(f"{row['kernel']} at {row['shape']} is {pct:.1f}% slower" for row, pct in slower if pct > allowed_pct),
        *(
            f"{lost.kernel} at {', '.join(lost.shapes)} failed in B ({lost.status})"
            for lost in only_in_a
            if lost.failed
        ),
    ]
